import { existsSync } from "node:fs";
import { Refusal } from "../model/errors.js";
import { serverIsRunning } from "../scheduler/lease.js";
import { keyFileIn } from "../services/secrets/key-file.js";
import { databaseLocation } from "../settings/load.js";
import { copyStore } from "../store/copy.js";
import { isPostgres, openDatabase } from "../store/open.js";
import { projectSettings, refuseUrl } from "./project.js";
import type { Globals } from "./session.js";
import { counted, note, say } from "./terminal/text.js";
import { UsageError } from "./usage.js";

export async function move(globals: Globals, given: string | undefined): Promise<void> {
  refuseUrl(globals, "db move");
  const { home, databaseUrl, secretKey } = await projectSettings(globals);
  const url = given ?? databaseUrl ?? "";
  if (!isPostgres(url) || !URL.canParse(url))
    throw new UsageError("Say where to: postgres://user:password@host/database");
  const path = databaseLocation({ home, databaseUrl: isPostgres(databaseUrl ?? "") ? undefined : databaseUrl });
  if (!existsSync(path)) throw new Refusal("not_found", `There is no SQLite database at ${path}.`);

  const sqlite = await openDatabase(path);
  try {
    if (await serverIsRunning(sqlite)) throw new Refusal("conflict", `Millrace is running on ${home}. Stop it first.`);
    const postgres = await openDatabase(url);
    const { dags = 0, runs = 0, instances = 0 } = await copyStore(sqlite, postgres).finally(() => postgres.close());
    say(`Copied ${counted(dags, "DAG")}, ${counted(runs, "run")} and ${counted(instances, "task instance")}.`);
  } finally {
    await sqlite.close();
  }
  note(`Set MILLRACE_DATABASE_URL to that URL, and start Millrace. ${path} is as it was.`);
  note(`Logs and saved files stay in ${home}.`);
  if (!secretKey?.length && existsSync(keyFileIn(home))) {
    note(`On other machines, set MILLRACE_SECRET_KEY to the keys in ${keyFileIn(home)}.`);
  }
}

import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { open, rename, rm } from "node:fs/promises";
import { Refusal } from "../model/errors.js";
import type { Database } from "./database.js";

/** Writes a snapshot, while others go on writing. The file appears whole or not at all. */
export async function backUp(database: Database, path: string): Promise<void> {
  if (database.dialect !== "sqlite") throw new Refusal("invalid", "Back up a PostgreSQL database with pg_dump.");
  if (existsSync(path)) throw new Refusal("conflict", `${path} exists already. Choose another name.`);
  const draft = `${path}.${randomUUID()}`;
  const file = await open(draft, "wx", 0o600);
  try {
    await database.execute({ sql: "vacuum into ?", parameters: [draft] });
    await file.sync();
    await rename(draft, path);
  } finally {
    await file.close();
    await rm(draft, { force: true });
  }
}

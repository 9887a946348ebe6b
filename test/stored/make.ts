// npx tsx test/stored/make.ts: keeps a project and its home, as this version writes them. Run it for each release, and
// never again for a version that is out.
import assert from "node:assert/strict";
import { readdirSync, readFileSync, rmSync } from "node:fs";
import { homedir, hostname, tmpdir } from "node:os";
import { join } from "node:path";
import { sql } from "kysely";
import { create } from "tar";
import { compile } from "../../scripts/compile.js";
import { installed, installedVersion } from "../../src/installation.js";
import { openDatabase } from "../../src/store/open.js";
import { until } from "../faults/processes.js";
import { Project } from "../faults/standalone-project.js";
import { approve, isWaitingForApproval } from "./support.js";

async function use(project: Project): Promise<void> {
  const server = await project.start();
  const { api } = project;
  await api.call("POST /api/v2/variables", { body: { key: "api_key", value: "stored-variable" } });
  const connection = { connection_id: "warehouse", conn_type: "postgres", login: "etl", password: "stored-connection" };
  await api.call("POST /api/v2/connections", { body: connection });
  await api.call("POST /api/v2/pools", { body: { name: "warehouse", slots: 3 } });
  await api.call("POST /api/millrace/users", { body: { username: "keeper", password: "stored-user", role: "admin" } });
  const { token } = await api.call("POST /api/millrace/tokens", { body: { name: "kept", username: "keeper" } });
  project.write({ token });

  await project.loaded("kept");
  for (const id of ["ended", "live"]) {
    await project.trigger("kept", id, { region: "eu" });
    await until("the approval", () => isWaitingForApproval(project, id));
  }
  await approve(project, "ended");
  assert.equal((await project.ended("kept", "ended")).state, "success");
  server.child.kill("SIGTERM");
  assert.equal(await server.ended, 0);
}

/** Only the paths that the catalog watches name this machine. They become those of a project that has since moved. */
async function forgetThisMachine(project: Project): Promise<void> {
  const database = await openDatabase(project.path(".millrace", "millrace.db"));
  const moved = sql`replace(replace(dependencies, ${project.folder}, '/project'), ${installed()}, '/millrace')`;
  await sql`update dag_files set dependencies = ${moved}`.execute(database.queries);
  await sql`vacuum`.execute(database.queries);
  await database.close();
  // A database that has been closed is whole without its write-ahead log.
  for (const name of ["cache", "millrace.db-wal", "millrace.db-shm"]) {
    rmSync(project.path(".millrace", name), { recursive: true, force: true });
  }
  for (const entry of readdirSync(project.folder, { recursive: true, withFileTypes: true })) {
    const text = entry.isFile() ? readFileSync(join(entry.parentPath, entry.name), "latin1") : "";
    for (const trace of [`${tmpdir()}/`, installed(), `${homedir()}/`, `"${hostname()}"`]) {
      assert.ok(!text.includes(trace), `${entry.name} holds ${text.slice(text.indexOf(trace)).slice(0, 200)}`);
    }
  }
}

await compile();
const project = new Project({ "dags/kept.js": readFileSync(join(import.meta.dirname, "dags.js"), "utf8") });
try {
  await use(project);
  await forgetThisMachine(project);
  const file = join(import.meta.dirname, `${installedVersion()}.tar.gz`);
  await create({ file, cwd: project.folder, gzip: true, portable: true }, readdirSync(project.folder));
} finally {
  await project.remove();
}

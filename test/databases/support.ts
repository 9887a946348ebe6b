import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll } from "vitest";
import { forTask, parseConnection } from "../../src/services/secrets/connection.js";
import { startMariaDb } from "../support/mariadb.js";
import { startPostgres } from "../support/postgres.js";
import { describeWith } from "../support/programs.js";

const file = (type: string) => async () => {
  const folder = mkdtempSync(join(tmpdir(), "millrace-test-"));
  return { uri: `${type}:///${folder}/test.db`, stop: async () => rmSync(folder, { recursive: true }) };
};

// The servers are in zones of their own, on which no result may depend.
const DATABASES = {
  postgres: {
    programs: ["initdb", "postgres"],
    start: () => startPostgres({ timezone: "Asia/Kolkata", datestyle: "German" }),
  },
  mysql: { programs: ["mariadb-install-db", "mariadbd"], start: () => startMariaDb({ "default-time-zone": "+05:30" }) },
  sqlite: { programs: [], start: file("sqlite") },
  duckdb: { programs: [], start: file("duckdb") },
};
export type Name = keyof typeof DATABASES;

/** Runs the suite on each database, which its tests share. `uri` is there once they start. */
export function onDatabases(
  suite: (name: Name, server: { uri: string }) => void,
  names = Object.keys(DATABASES) as Name[],
) {
  for (const name of names) {
    describeWith(DATABASES[name].programs, name, () => {
      const server = { uri: "", stop: async () => {} };
      beforeAll(async () => void Object.assign(server, await DATABASES[name].start()));
      afterAll(() => server.stop());
      suite(name, server);
    });
  }
}

/** For a real runner: a task service in which every id leads to this connection. */
export const serving = (uri: string) => ({
  connection: async () => ({ connection: forTask(parseConnection(uri)), secrets: [] }),
});

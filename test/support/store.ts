// The switch between the databases. The `postgres` project of vitest.config.ts sets the variable.
import { createHash, randomUUID } from "node:crypto";
import { openDatabase } from "../../src/store/open.js";

/** The URL of the database that belongs to `key` on a server, which is made if it is not there. */
export async function databaseOn(server: string, key: string = randomUUID()): Promise<string> {
  const { default: pg } = await import("pg");
  const name = `test_${createHash("sha256").update(key).digest("hex").slice(0, 24)}`;
  const client = new pg.Client(server);
  await client.connect();
  try {
    const { rowCount } = await client.query("select from pg_database where datname = $1", [name]);
    if (!rowCount) await client.query(`create database ${name}`);
  } finally {
    await client.end();
  }
  return Object.assign(new URL(server), { pathname: name }).href;
}

/** Undefined, for the default store, unless the suite runs on PostgreSQL. */
export async function databaseUrlFor(key?: string): Promise<string | undefined> {
  const server = process.env.TEST_POSTGRES;
  return server && databaseOn(server, key);
}

export const emptyStore = async () => openDatabase((await databaseUrlFor()) ?? ":memory:");

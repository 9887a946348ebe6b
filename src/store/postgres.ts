import pg from "pg";
import { Refusal } from "../model/errors.js";
import { type Database, type Session, Unreachable } from "./database.js";
import { parameterOf, types } from "./postgres-values.js";
import { sessionOf } from "./session.js";

const MAX_CONNECTIONS = 10;
const MAX_NAMED_STATEMENTS = 1000;
/** "mill", as the key of an advisory lock. */
const TURN_LOCK = 0x6d696c6c;
/** Of SQLSTATE: a broken connection, a full disk, too many connections, and a server that stops, starts or has become a replica. */
const PASSING = /^(08|53100|53300|57P|25P03|25006)/;

export function connectionOptions(url: string): pg.ClientConfig {
  return {
    connectionString: url,
    types,
    fallback_application_name: "millrace",
    keepAlive: true,
    keepAliveInitialDelayMillis: 5000,
    connectionTimeoutMillis: 10_000,
    query_timeout: 120_000,
    // A frozen process must not keep its locks.
    idle_in_transaction_session_timeout: 10_000,
    // Compiling a plan takes longer than any of these queries.
    options: "-c jit=off",
  };
}

export function openPostgres(url: string): Database {
  const { host, pathname } = new URL(url);
  const pool = new pg.Pool({ ...connectionOptions(url), max: MAX_CONNECTIONS, idleTimeoutMillis: 60_000 });
  // The query that meets a broken connection reports it.
  pool.on("error", () => {}).on("connect", (client) => client.on("error", () => {}));
  const names = new Map<string, string>();
  const sessions = new WeakMap<pg.PoolClient, Session>();

  function explained(error: Error & { code?: string }, consequence = ""): Error {
    if (error instanceof pg.DatabaseError && !PASSING.test(error.code ?? "")) return error;
    return new Unreachable(`PostgreSQL at ${host} cannot be reached (${error.message || error.code}).${consequence}`);
  }

  function nameOf(sql: string): string | undefined {
    if (!names.has(sql) && names.size < MAX_NAMED_STATEMENTS) names.set(sql, `s${names.size}`);
    return names.get(sql);
  }

  function sessionOn(client: pg.PoolClient): Session {
    const session =
      sessions.get(client) ??
      sessionOf("postgres", async (query) => {
        // One that was built just now is seldom the same twice, and is better planned for its own values.
        const name = "query" in query || query.parameters.length === 0 ? undefined : nameOf(query.sql);
        const sent = client.query({ name, text: query.sql, values: query.parameters.map(parameterOf) });
        return (await sent.catch((error) => Promise.reject(explained(error)))).rows;
      });
    sessions.set(client, session);
    return session;
  }

  async function withClient<T>(work: (client: pg.PoolClient) => Promise<T>): Promise<T> {
    const client = await pool.connect().catch((error: Error) => {
      const reason = explained(error);
      if (reason instanceof Unreachable) throw reason;
      throw new Refusal("conflict", `PostgreSQL at ${host}${pathname} refuses: ${error.message}. Check its URL.`);
    });
    let broken = false;
    try {
      return await work(client);
    } catch (error) {
      broken = error instanceof Unreachable;
      throw error;
    } finally {
      client.release(broken);
    }
  }

  return {
    ...sessionOf("postgres", (query) => withClient((client) => sessionOn(client).execute(query))),
    transaction: (work, { concurrent = false } = {}) =>
      withClient(async (client) => {
        const run = (sql: string, consequence?: string): Promise<unknown> =>
          client.query(sql).catch((error) => Promise.reject(explained(error, consequence)));
        const begin = "begin isolation level read committed";
        try {
          await run(concurrent ? begin : `${begin}; select pg_advisory_xact_lock(${TURN_LOCK})`);
          const result = await work(sessionOn(client));
          await run("commit", " The last change may or may not have been saved.");
          return result;
        } catch (error) {
          if (!(error instanceof Unreachable)) await run("rollback");
          throw error;
        }
      }),
    close: () => pool.end(),
  };
}

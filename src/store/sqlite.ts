// The only module that knows the SQLite driver. It has the API of `node:sqlite`, which can replace it.
import { DatabaseSync } from "@photostructure/sqlite";
import {
  type CompiledQuery,
  type DatabaseConnection,
  DummyDriver,
  Kysely,
  type QueryResult,
  SqliteAdapter,
  SqliteIntrospector,
  SqliteQueryCompiler,
} from "kysely";
import type { Database, Session } from "./database.js";
import type { Tables } from "./schema.js";

type Statement = ReturnType<InstanceType<typeof DatabaseSync>["prepare"]>;
type Parameters = (string | number | null | Uint8Array)[];

const BUSY_TIMEOUT_MS = 30_000;
const MAX_CACHED_STATEMENTS = 500;

function sessionOf(execute: Session["execute"]): Session {
  const connection: DatabaseConnection = {
    executeQuery: async <Row>(query: CompiledQuery): Promise<QueryResult<Row>> => ({ rows: await execute<Row>(query) }),
    streamQuery() {
      throw new Error("The store does not stream: page the query.");
    },
  };
  const driver = Object.assign(new DummyDriver(), { acquireConnection: async () => connection });
  const queries = new Kysely<Tables>({
    dialect: {
      createAdapter: () => new SqliteAdapter(),
      createDriver: () => driver,
      createIntrospector: (db) => new SqliteIntrospector(db),
      createQueryCompiler: () => new SqliteQueryCompiler(),
    },
  });
  return { queries, execute };
}

/** Opens a file, or `:memory:`. Row counts are not reported: ask for what changed with `returning`. */
export function openSqlite(path: string): Database {
  const sqlite = new DatabaseSync(path);
  sqlite.exec(`pragma busy_timeout = ${BUSY_TIMEOUT_MS}; pragma journal_mode = wal; pragma synchronous = full`);
  const statements = new Map<string, Statement>();

  function run<Row>(sql: string, parameters: readonly unknown[] = []): Row[] {
    let statement = statements.get(sql);
    if (!statement) {
      if (statements.size >= MAX_CACHED_STATEMENTS) statements.clear();
      statement = sqlite.prepare(sql);
      statements.set(sql, statement);
    }
    return statement.all(...(parameters as Parameters)) as Row[];
  }

  // There is one connection, so everything else waits while a transaction is open on it.
  let open: Promise<unknown> | undefined;
  const inside = sessionOf(async ({ sql, parameters }) => run(sql, parameters));
  const outside = sessionOf(async ({ sql, parameters }) => {
    while (open) await open;
    return run(sql, parameters);
  });

  async function transact<T>(work: (session: Session) => Promise<T>): Promise<T> {
    run("begin immediate");
    try {
      const result = await work(inside);
      run("commit");
      return result;
    } catch (error) {
      // A full disk, among other errors, has already rolled it back.
      if (sqlite.isTransaction) run("rollback");
      throw error;
    }
  }

  return {
    ...outside,
    dialect: "sqlite",
    async transaction(work) {
      while (open) await open;
      const result = transact(work);
      const release = (): void => {
        open = undefined;
      };
      open = result.then(release, release);
      return result;
    },
    async close() {
      while (open) await open;
      sqlite.close();
    },
  };
}

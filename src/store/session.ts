import {
  type CompiledQuery,
  type DatabaseConnection,
  DummyDriver,
  Kysely,
  PostgresAdapter,
  PostgresIntrospector,
  PostgresQueryCompiler,
  type QueryResult,
  SqliteAdapter,
  SqliteIntrospector,
  SqliteQueryCompiler,
} from "kysely";
import type { Session } from "./database.js";
import type { Tables } from "./schema.js";

const DIALECTS = {
  sqlite: { Adapter: SqliteAdapter, Introspector: SqliteIntrospector, Compiler: SqliteQueryCompiler },
  postgres: { Adapter: PostgresAdapter, Introspector: PostgresIntrospector, Compiler: PostgresQueryCompiler },
};

/** Keep it for as long as its connection: compiled statements are cached by its `queries`. */
export function sessionOf(dialect: Session["dialect"], execute: Session["execute"]): Session {
  const { Adapter, Introspector, Compiler } = DIALECTS[dialect];
  const connection: DatabaseConnection = {
    executeQuery: async <Row>(query: CompiledQuery): Promise<QueryResult<Row>> => ({ rows: await execute<Row>(query) }),
    streamQuery() {
      throw new Error("The store does not stream: page the query.");
    },
  };
  const driver = Object.assign(new DummyDriver(), { acquireConnection: async () => connection });
  const queries = new Kysely<Tables>({
    dialect: {
      createAdapter: () => new Adapter(),
      createDriver: () => driver,
      createIntrospector: (db) => new Introspector(db),
      createQueryCompiler: () => new Compiler(),
    },
  });
  return { dialect, queries, execute };
}

import type { CompiledQuery, Kysely } from "kysely";
import type { Tables } from "./schema.js";

/** Builds and runs queries, on its own or inside a transaction. */
export type Queries = Kysely<Tables>;

export interface Session {
  readonly queries: Queries;
  /** Runs SQL that was compiled earlier, which costs a twentieth of building it again. */
  execute<Row>(query: Pick<CompiledQuery<Row>, "sql" | "parameters">): Promise<Row[]>;
}

/** Queries outside `transaction` see only what is committed. */
export interface Database extends Session {
  readonly dialect: "sqlite" | "postgres";
  /** Durable once it resolves. On SQLite transactions take turns, so `work` must wait on nothing but its session. */
  transaction<T>(work: (session: Session) => Promise<T>): Promise<T>;
  close(): Promise<void>;
}

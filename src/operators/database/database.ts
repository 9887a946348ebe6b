import { compile, plainStatement, type Statement } from "./compile.js";
import type { DialectName } from "./dialects.js";
import { type LoadOptions, load, type Rows } from "./load.js";
import { type DatabaseOptions, sessionFor } from "./open.js";
import { RowStream, toRows } from "./rows.js";
import type { Session } from "./session.js";
import { Sql, sql } from "./sql.js";
import type { Row } from "./values.js";

export interface Database {
  /** Each value is a bound parameter. Several statements run as one transaction, and the last gives the rows. */
  sql<T = Row>(query: TemplateStringsArray | Sql, ...values: unknown[]): Promise<T[]>;
  /** The rows of one query, in flat memory. */
  stream<T = Row>(query: TemplateStringsArray | Sql, ...values: unknown[]): AsyncIterable<T>;
  /**
   * Loads all the rows or none, and resolves to their number.
   * @example await warehouse.load("orders", shop.stream`select * from orders where day = ${day}`, { replace: { day } });
   */
  load(table: string | Sql, rows: Rows, options?: LoadOptions): Promise<number>;
  /** Commits if `work` resolves and no statement in it failed; else rolls back. */
  transaction<T>(work: (db: Database) => Promise<T>): Promise<T>;
  /** Which kind of database the connection leads to. MariaDB is `mysql`. */
  dialect(): Promise<DialectName>;
}

const BEGINS = /^(begin|start\s+transaction)\b/i;
const ENDS = /^(commit|end|rollback(?!.*\sto\s)|abort)\b/is;

async function runAll(session: Pick<Session, "query">, statements: Statement[]): Promise<Row[]> {
  let rows: Row[] = [];
  for (const statement of statements) rows = toRows(await session.query(statement));
  return rows;
}

async function run(session: Session, query: Sql): Promise<Row[]> {
  const statements = compile(query, session.dialect);
  if (statements.length === 0) throw new SyntaxError("The SQL is empty.");
  const marks = statements.filter(({ text }) => BEGINS.test(text) || ENDS.test(text));
  if (marks.length === 0) {
    return statements.length === 1
      ? runAll(session, statements)
      : session.transaction(() => runAll(session, statements));
  }
  // An open transaction would be rolled back when the task ends, though the task had succeeded.
  if (BEGINS.test(marks.at(-1)?.text ?? ""))
    throw new SyntaxError("The SQL begins a transaction that it does not end. Use transaction().");
  if (session.inTransaction) throw new SyntaxError("SQL inside transaction() may not begin, commit or roll back.");
  return session.use(async (driver) => {
    try {
      for (const statement of statements) session.record(statement);
      return await runAll(driver, statements);
    } catch (error) {
      await driver.query(plainStatement("rollback")).catch(() => {});
      throw error;
    }
  });
}

/**
 * A PostgreSQL, MySQL, MariaDB, SQLite or DuckDB database, by the type of the connection.
 * Safe to call at module level: each attempt connects on first use and closes at its end.
 * @example const [{ total }] = await database("warehouse").sql`select count(*) as total from orders where day = ${day}`;
 */
export function database(connectionId: string, options: DatabaseOptions = {}): Database {
  const session = (): Promise<Session> => sessionFor(connectionId, options);
  const toSql = (query: TemplateStringsArray | Sql, values: unknown[]): Sql => {
    if (!(query instanceof Sql)) return sql(query, ...values);
    if (values.length > 0) throw new TypeError("Give the parameters to the query itself: db.sql(query({ day })).");
    return query;
  };
  const db: Database = {
    async sql<T>(query: TemplateStringsArray | Sql, ...values: unknown[]) {
      const whole = toSql(query, values);
      return (await run(await session(), whole)) as T[];
    },
    stream: (query, ...values) => new RowStream(session, toSql(query, values)),
    load: async (table, rows, options = {}) => load(await session(), table, rows, options),
    transaction: async (work) => (await session()).transaction(() => work(db)),
    dialect: async () => (await session()).dialect.name,
  };
  return db;
}

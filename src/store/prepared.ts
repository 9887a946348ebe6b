// Statements on the path of every task are built once. Building one costs twenty times as much as running it.
import { type Compilable, type Expression, type SqlBool, sql } from "kysely";
import type { Queries, Session } from "./database.js";
import type { NewRow } from "./rows.js";
import type { Tables } from "./schema.js";

/** Stands for an argument while a statement is built. */
class Slot {
  constructor(readonly name: string) {}
}

type Prepared<Arguments, Result> = (session: Session, values: Arguments) => Promise<Result[]>;

/** Compiles `build` once per database. It may use its arguments only as bound values. */
export function prepared<Arguments extends object, Result>(
  build: (queries: Queries, values: Arguments, dialect: Session["dialect"]) => Compilable<Result>,
): Prepared<Arguments, Result> {
  const slots = new Proxy({} as Arguments, { get: (_, name) => new Slot(String(name)) });
  const compiled = new WeakMap<Queries, ReturnType<Compilable<Result>["compile"]>>();
  return (session, values) => {
    let query = compiled.get(session.queries);
    if (!query) {
      query = build(session.queries, slots, session.dialect).compile();
      compiled.set(session.queries, query);
    }
    const parameters = query.parameters.map((part) =>
      part instanceof Slot ? values[part.name as keyof Arguments] : part,
    );
    return session.execute<Result>({ sql: query.sql, parameters });
  };
}

/** A JSON list as a table `given` of `value`s, so that one compiled statement takes any number. */
export function listed(dialect: Session["dialect"], list: string): Expression<unknown> {
  return dialect === "sqlite"
    ? sql`json_each(${list}) as given`
    : sql`json_array_elements_text(cast(${list} as json)) as given`;
}

/** Whether a column's value is in a JSON list. */
export function isListed(
  dialect: Session["dialect"],
  column: string,
  type: "text" | "bigint",
  list: string,
): Expression<SqlBool> {
  const values = sql`select cast(value as ${sql.raw(type)}) from ${listed(dialect, list)}`;
  return dialect === "sqlite"
    ? sql`${sql.ref(column)} in (${values})`
    : sql`${sql.ref(column)} = any(array(${values}))`;
}

const ROWS_PER_STATEMENT = 32;

interface UpsertOptions<Column> {
  /** Columns that never change. Leaving them out spares their indexes. */
  fixed?: Column[];
  /** A column that is added to, not replaced. */
  summed?: Column;
}

/** Writes whole rows, replacing those with the same key. Every row must list its columns in the same order. */
export function upserter<Table extends keyof Tables>(
  table: Table,
  key: (keyof Tables[Table] & string)[],
  { fixed = [], summed }: UpsertOptions<keyof Tables[Table] & string> = {},
): (session: Session, rows: NewRow<Table>[]) => Promise<void> {
  const compiled = new WeakMap<Queries, string[]>();

  function updated(column: string): Expression<unknown> {
    const given = sql.ref(`excluded.${column}`);
    return column === summed ? sql`${sql.ref(`${table}.${column}`)} + ${given}` : given;
  }

  function compile(queries: Queries, rows: object[]): string {
    const unchanging: string[] = [...key, ...fixed];
    const columns = Object.keys(rows[0] ?? {}).filter((column) => !unchanging.includes(column));
    // The columns are known only at run time, which is past what kysely can type.
    const untyped = queries.withTables<{ table: Record<string, unknown> }>();
    return untyped
      .insertInto(table as "table")
      .values(rows as Record<string, unknown>[])
      .onConflict((conflict) =>
        conflict.columns(key).doUpdateSet(Object.fromEntries(columns.map((column) => [column, updated(column)]))),
      )
      .compile().sql;
  }

  return async (session, rows) => {
    const statements = compiled.get(session.queries) ?? [];
    compiled.set(session.queries, statements);
    for (let start = 0; start < rows.length; start += ROWS_PER_STATEMENT) {
      const chunk = rows.slice(start, start + ROWS_PER_STATEMENT);
      const text = statements[chunk.length] ?? compile(session.queries, chunk);
      statements[chunk.length] = text;
      const parameters: unknown[] = [];
      for (const row of chunk) parameters.push(...Object.values(row));
      await session.execute({ sql: text, parameters });
    }
  };
}

/** Slices that fit in one `in (…)`. */
export function* inChunks<T>(items: readonly T[], size = 500): Generator<T[]> {
  for (let start = 0; start < items.length; start += size) yield items.slice(start, start + size);
}

import { createRequire } from "node:module";
import { join } from "node:path";
import type { Connection } from "../../../model/values.js";
import { context } from "../../../sdk/context.js";
import { refuse } from "../../refuse.js";
import type { Statement } from "../compile.js";

export interface Batch {
  columns: string[];
  rows: unknown[][];
}

export const BATCH_ROWS = 2000;

/** In place, for the columns that have a parser. */
export function parseColumns(rows: unknown[][], parsers: (((text: string) => unknown) | undefined)[]): unknown[][] {
  for (const [column, parse] of parsers.entries()) {
    if (parse) for (const row of rows) row[column] = row[column] === null ? null : parse(String(row[column]));
  }
  return rows;
}

/** Both are quoted. */
export interface Target {
  table: string;
  columns: string[];
}

/** One open connection. Its session gives it one thing to do at a time. */
export interface Driver {
  query(statement: Statement): Promise<Batch>;
  read(statement: Statement, inTransaction: boolean): AsyncGenerator<Batch, void>;
  /** Inside a transaction: prepares a bulk load, and answers with the function that writes each batch. */
  inserter(target: Target): Promise<(rows: unknown[][]) => Promise<void>>;
  /** Keeps other loads that replace rows out of the table until the transaction ends. */
  lock?(table: string): Promise<void>;
  /** Rows in the database's own format, for a copy between two of a kind. */
  raw?: {
    columns(statement: Statement): Promise<string[]>;
    read<T>(statement: Statement, use: (data: AsyncIterable<Buffer>) => Promise<T>): Promise<T>;
    write(target: Target, data: AsyncIterable<Buffer>): Promise<number>;
  };
  /** Stops the running statement, where it runs. */
  cancel(): Promise<void>;
  close(): Promise<void>;
}

export type Connect = (connection: Connection, signal: AbortSignal) => Promise<Driver>;

/** An optional driver: from the user's project, else from beside Millrace. */
export function loadPackage<T>(name: string): T {
  for (const base of [context().dag.path ?? join(process.cwd(), "package.json"), import.meta.filename]) {
    const require = createRequire(base);
    try {
      require.resolve(name);
    } catch {
      continue;
    }
    return require(name);
  }
  return refuse(
    `This database needs a driver that is not installed. In your project's folder, run: npm install ${name}`,
  );
}

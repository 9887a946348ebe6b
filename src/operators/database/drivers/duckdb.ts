import { realpathSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type * as DuckDb from "@duckdb/node-api";
import { flagExtra } from "../../extras.js";
import type { Statement } from "../compile.js";
import { fromJson, toHex, toJson } from "../values.js";
import { type Batch, type Connect, loadPackage, parseColumns } from "./driver.js";
import { converterFor, parameterFor } from "./duckdb-values.js";
import { fileOf, IN_MEMORY, whenUnlocked } from "./local-file.js";

const STAGE = "millrace_load";
const LOCKED = "Could not set lock";
/** The system's lock keeps other processes out, but not another task in this one. */
const openFiles = new Set<string>();

export const connect: Connect = async (connection, signal) => {
  const duckdb = loadPackage<typeof DuckDb>("@duckdb/node-api");
  const path = fileOf(connection);
  const file = path === IN_MEMORY ? path : join(realpathSync(dirname(path)), basename(path));
  const instance = await whenUnlocked(
    { file, signal, isLocked: ({ message }) => message.includes(LOCKED) },
    async () => {
      if (openFiles.has(file)) throw new Error(LOCKED);
      if (file !== IN_MEMORY) openFiles.add(file);
      try {
        return await duckdb.DuckDBInstance.create(file, {
          access_mode: flagExtra(connection, "read_only") ? "read_only" : "automatic",
          autoinstall_known_extensions: "false",
          autoload_known_extensions: "false",
        });
      } catch (error) {
        openFiles.delete(file);
        throw error;
      }
    },
  );
  const client = await instance.connect();
  await client.run("set TimeZone = 'UTC'");
  const converter = converterFor(duckdb);
  const parameter = parameterFor(duckdb);

  function start(how: "run" | "stream", { text, values }: Statement): Promise<DuckDb.DuckDBResult> {
    const bound = values.map(parameter);
    return client[how](
      text,
      bound.map(([value]) => value),
      bound.map(([, type]) => type),
    );
  }

  function toBatch(result: DuckDb.DuckDBResult, rows: unknown[][]): Batch {
    const parsers = result.columnTypes().map(({ alias }) => (alias === "JSON" ? fromJson : undefined));
    return { columns: result.columnNames(), rows: parseColumns(rows, parsers) };
  }

  const succeeds = (text: string): Promise<boolean> =>
    client.run(text).then(
      () => true,
      () => false,
    );

  /** Runs a stream's query again, keeping nothing, to learn the error that it ended with. */
  async function failAgain(statement: Statement): Promise<void> {
    await client.run("rollback; begin");
    signal.throwIfAborted();
    await start("run", { ...statement, text: `explain analyze ${statement.text}` }).finally(() =>
      client.run("rollback"),
    );
  }

  return {
    async query(statement) {
      const result = await start("run", statement);
      if (result.returnType !== duckdb.ResultReturnType.QUERY_RESULT) return { columns: [], rows: [] };
      return toBatch(result, await result.convertRows(converter));
    },
    // To the driver, an error in mid-stream looks like the end of the rows. Only a spoiled transaction shows it.
    async *read(statement, inTransaction) {
      if (!inTransaction) await client.run("begin");
      let unread: DuckDb.DuckDBResult | undefined;
      try {
        unread = await start("stream", statement);
        for await (const rows of unread.yieldConvertedRows(converter)) yield toBatch(unread, rows);
        unread = undefined;
        if (await succeeds("select 1")) return;
        if (!inTransaction) await failAgain(statement);
        throw new Error("DuckDB stopped before the last row. To see why, run the query with sql in place of stream.");
      } finally {
        // An unfinished result would keep the file locked, even after closing.
        if (unread && !inTransaction) client.interrupt();
        while ((await unread?.fetchChunk())?.rowCount);
        if (!inTransaction) await succeeds("commit");
      }
    },
    // Rows are appended as text and cast by one insert, which applies the table's types, defaults and constraints.
    async inserter({ table, columns }) {
      const types = (await client.run(`select ${columns.join(", ")} from ${table} limit 0`)).columnTypes();
      const { BLOB, LIST, ARRAY, STRUCT, MAP } = duckdb.DuckDBTypeId;
      const casts = types.map(({ typeId }, index) => {
        if (typeId === BLOB) return `unhex(c${index})`;
        return [LIST, ARRAY, STRUCT, MAP].includes(typeId) ? `c${index}::json` : `c${index}`;
      });
      const cell = (value: unknown, index: number): string => {
        if (types[index]?.typeId === BLOB)
          return toHex(value instanceof Uint8Array ? value : Buffer.from(String(value)));
        if (value instanceof Date) return value.toISOString();
        return typeof value === "object" ? toJson(value) : String(value);
      };
      return async (rows) => {
        await client.run(`create temp table ${STAGE} (${types.map((_, index) => `c${index} varchar`).join(", ")})`);
        const appender = await client.createAppender(STAGE, "main", "temp");
        try {
          for (const row of rows) {
            for (const [index, value] of row.entries()) {
              if (value === null) appender.appendNull();
              else appender.appendVarchar(cell(value, index));
            }
            appender.endRow();
          }
          appender.flushSync();
        } finally {
          appender.closeSync();
        }
        await client.run(
          `insert into ${table} (${columns.join(", ")}) select ${casts.join(", ")} from ${STAGE}; drop table ${STAGE}`,
        );
      };
    },
    cancel: async () => client.interrupt(),
    async close() {
      client.closeSync();
      instance.closeSync();
      openFiles.delete(file);
    },
  };
};

import { realpathSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type * as DuckDb from "@duckdb/node-api";
import { flagExtra } from "../../extras.js";
import type { Statement } from "../compile.js";
import { fromJson, integer, timestamp, toHex, toJson, toPlain } from "../values.js";
import { type Connect, loadPackage } from "./driver.js";
import { fileOf, IN_MEMORY, whenUnlocked } from "./local-file.js";

const STAGE = "millrace_load";
const LOCKED = "Could not set lock";
/** The system's lock keeps other processes out, but not another task in this one. */
const openFiles = new Set<string>();

function converterFor(duckdb: typeof DuckDb): DuckDb.DuckDBValueConverter<unknown> {
  const { DECIMAL, DATE, TIME, TIME_NS, TIME_TZ, INTERVAL, BIT } = duckdb.DuckDBTypeId;
  const { TIMESTAMP, TIMESTAMP_S, TIMESTAMP_MS, TIMESTAMP_NS } = duckdb.DuckDBTypeId;
  const asText = new Set([DECIMAL, DATE, TIME, TIME_NS, TIME_TZ, INTERVAL, BIT]);
  const timestamps = new Set([TIMESTAMP, TIMESTAMP_S, TIMESTAMP_MS, TIMESTAMP_NS]);
  return (value, type, converter) => {
    if (typeof value === "bigint") return integer(value);
    if (typeof value === "string" && type.alias === "JSON") return fromJson(value);
    if (typeof value !== "object" || value === null) return value;
    if (asText.has(type.typeId)) return String(value);
    if (timestamps.has(type.typeId)) return timestamp(String(value));
    if (value instanceof duckdb.DuckDBBlobValue) return Buffer.from(value.bytes);
    // Its own text is in the process's zone.
    if (value instanceof duckdb.DuckDBTimestampTZValue) {
      const utc = String(duckdb.timestampValue(value.micros));
      return timestamp(value.isFinite ? `${utc}Z` : utc);
    }
    return duckdb.JSDuckDBValueConverter(value, type, converter as DuckDb.DuckDBValueConverter<DuckDb.JS>);
  };
}

function parameterFor(duckdb: typeof DuckDb): (value: unknown) => [DuckDb.DuckDBValue, DuckDb.DuckDBType] {
  return function parameter(value): [DuckDb.DuckDBValue, DuckDb.DuckDBType] {
    if (value === null || value === undefined) return [null, duckdb.SQLNULL];
    if (value instanceof Date) return [duckdb.timestampTZValue(BigInt(value.getTime()) * 1000n), duckdb.TIMESTAMPTZ];
    if (value instanceof Uint8Array) return [duckdb.blobValue(value), duckdb.BLOB];
    if (typeof value === "boolean") return [value, duckdb.BOOLEAN];
    if (typeof value === "bigint") return [value, BigInt.asIntN(64, value) === value ? duckdb.BIGINT : duckdb.HUGEINT];
    if (typeof value === "number") {
      if (!Number.isSafeInteger(value)) return [value, duckdb.DOUBLE];
      return (value | 0) === value ? [value, duckdb.INTEGER] : [BigInt(value), duckdb.BIGINT];
    }
    if (!Array.isArray(value)) return [toPlain(value) as string, duckdb.VARCHAR];
    // The driver would go by the first item alone, and cut [1, 2.5] to integers.
    const items = value.map(parameter);
    const found = new Set(items.map(([, type]) => type));
    const type = [duckdb.DOUBLE, duckdb.HUGEINT, duckdb.BIGINT, ...found].find(
      (type) => found.has(type) && type !== duckdb.SQLNULL,
    );
    const widen =
      type === duckdb.DOUBLE ? Number : type === duckdb.HUGEINT || type === duckdb.BIGINT ? BigInt : undefined;
    const values = items.map(([item]) => (widen && item !== null ? widen(item as number) : item));
    return [duckdb.listValue(values), duckdb.LIST(type ?? duckdb.SQLNULL)];
  };
}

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

  return {
    async query(statement) {
      const result = await start("run", statement);
      if (result.returnType !== duckdb.ResultReturnType.QUERY_RESULT) return { columns: [], rows: [] };
      return { columns: result.columnNames(), rows: await result.convertRows(converter) };
    },
    async *read(statement) {
      const result = await start("stream", statement);
      for await (const rows of result.yieldConvertedRows(converter)) yield { columns: result.columnNames(), rows };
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

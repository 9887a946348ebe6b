import type * as DuckDb from "@duckdb/node-api";
import { integer, timestamp, toPlain } from "../values.js";

export function converterFor(duckdb: typeof DuckDb): DuckDb.DuckDBValueConverter<unknown> {
  const { DECIMAL, DATE, TIME, TIME_NS, TIME_TZ, INTERVAL, BIT } = duckdb.DuckDBTypeId;
  const { TIMESTAMP, TIMESTAMP_S, TIMESTAMP_MS, TIMESTAMP_NS } = duckdb.DuckDBTypeId;
  const asText = new Set([DECIMAL, DATE, TIME, TIME_NS, TIME_TZ, INTERVAL, BIT]);
  const timestamps = new Set([TIMESTAMP, TIMESTAMP_S, TIMESTAMP_MS, TIMESTAMP_NS]);
  return (value, type, converter) => {
    if (typeof value === "bigint") return integer(value);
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

export function parameterFor(duckdb: typeof DuckDb): (value: unknown) => [DuckDb.DuckDBValue, DuckDb.DuckDBType] {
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

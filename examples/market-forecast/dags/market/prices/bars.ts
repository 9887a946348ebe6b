export interface Bar {
  /** YYYY-MM-DD, as the exchange counts days. */
  date: string;
  open: number;
  high: number;
  low: number;
  close: number;
  /** NaN where the source gives none. */
  volume: number;
}

/** One symbol's bars as its source gave them, before any cleaning. */
export interface Series {
  symbol: string;
  bars: Bar[];
  /** Of the rows left out for want of a date ("") or of four positive prices. */
  invalidDates: string[];
}

/** Columns of numbers, one row a day: what moves between tasks as Parquet. */
export interface Table<Name extends string = string> {
  dates: string[];
  columns: Record<Name, Float64Array>;
}

export const PRICES = ["open", "high", "low", "close"] as const;
export const FIELDS = [...PRICES, "volume"] as const;
export type Field = (typeof FIELDS)[number];

/** A fault in the data or the request, which no retry can mend. */
export class DataError extends Error {}

/** Symbols that differ only in case are one symbol. */
export function symbolKey(symbol: string): string {
  return symbol.toUpperCase();
}

function isValid(bar: Bar): boolean {
  return bar.date !== "" && PRICES.every((price) => bar[price] > 0 && Number.isFinite(bar[price]));
}

export function seriesOf(symbol: string, rows: Bar[]): Series {
  const invalidDates = rows.filter((row) => !isValid(row)).map((row) => row.date);
  return { symbol, bars: rows.filter(isValid), invalidDates };
}

export function byDate(a: Bar, b: Bar): number {
  return a.date < b.date ? -1 : Number(a.date > b.date);
}

export const DAY_MS = 86_400_000;

export function utcDate(epochMs: number): string {
  return new Date(epochMs).toISOString().slice(0, 10);
}

export function daysBetween(earlier: string, later: string): number {
  return (Date.parse(later) - Date.parse(earlier)) / DAY_MS;
}

export function toTable(bars: Bar[]): Table<Field> {
  const columns = FIELDS.map((field) => [field, new Float64Array(bars.map((bar) => bar[field]))]);
  return { dates: bars.map((bar) => bar.date), columns: Object.fromEntries(columns) };
}

export function toBars({ dates, columns }: Table<Field>): Bar[] {
  return dates.map((date, row) => ({
    date,
    open: columns.open[row] as number,
    high: columns.high[row] as number,
    low: columns.low[row] as number,
    close: columns.close[row] as number,
    volume: columns.volume[row] as number,
  }));
}

// A row's features use that bar and earlier ones only. Its outcomes use later ones, and are never features.
import { createHash } from "node:crypto";
import { daysBetween, FIELDS, type Field, type Table } from "../prices/bars.js";
import { bollinger, ema, macd, sma } from "./averages.js";
import { adx, atr, cci, mfi, obv, type Prices, roc, rsi, stochastic, williamsR } from "./oscillators.js";

/** Rows before every feature is filled. */
export const WARM_UP = 63;
/** Bars that the volatility forecast looks ahead. */
export const HORIZON = 5;
/** A daily volatility of 0.01%, so that flat prices have a logarithm. */
const VOLATILITY_FLOOR = 1e-4;
/** A move across a longer hole in the data is not one day's move, so it is nobody's outcome. */
const MAX_OUTCOME_GAP_DAYS = 14;

export function indicatorsOf(prices: Prices) {
  const { close } = prices;
  const { line, signal, histogram } = macd(close, 12, 26, 9);
  const { upper, middle, lower } = bollinger(close, 20, 2);
  const { k, d } = stochastic(prices, 14, 3);
  return {
    sma20: sma(close, 20),
    ema12: ema(close, 12),
    rsi14: rsi(close, 14),
    macd: line,
    macd_signal: signal,
    macd_hist: histogram,
    bb_upper: upper,
    bb_middle: middle,
    bb_lower: lower,
    atr14: atr(prices, 14),
    adx14: adx(prices, 14),
    stoch_k: k,
    stoch_d: d,
    obv: obv(prices),
    roc10: roc(close, 10),
    cci20: cci(prices, 20),
    mfi14: mfi(prices, 14),
    willr14: williamsR(prices, 14),
  };
}

/** What the models see, with the report's name for each. None depends on the level of prices or volume. */
export const FEATURES = {
  return1: "Return, 1 day",
  return5: "Return, 5 days",
  return21: "Return, 21 days",
  volatility5: "Volatility, 5 days",
  volatility21: "Volatility, 21 days",
  volatility63: "Volatility, 63 days",
  range5: "High-low range, 5 days",
  sma_distance: "Distance from SMA",
  ema_distance: "Distance from EMA",
  macd_share: "MACD",
  macd_hist_share: "MACD histogram",
  bb_position: "Bollinger position",
  atr_share: "ATR",
  obv_trend: "OBV trend",
  relative_volume: "Relative volume",
  rsi14: "RSI",
  adx14: "ADX",
  stoch_k: "Stochastic %K",
  stoch_d: "Stochastic %D",
  roc10: "ROC",
  cci20: "CCI",
  mfi14: "MFI",
  willr14: "Williams %R",
} as const;
export type Feature = keyof typeof FEATURES;
export const FEATURE_NAMES = Object.keys(FEATURES) as Feature[];

/** NaN until the later bars exist. `next_volatility` is the logarithm of the daily volatility over `HORIZON` bars. */
type Outcome = "next_return" | "next_up" | "next_volatility";
export type FeatureTable = Table<Field | keyof ReturnType<typeof indicatorsOf> | Feature | Outcome>;

function at(column: Float64Array, row: number): number {
  return column[row] ?? Number.NaN;
}

function ratio(part: number, whole: number): number {
  return whole === 0 ? 0 : part / whole;
}

function logFloored(volatility: number): number {
  return Math.log(Math.max(volatility, VOLATILITY_FLOOR));
}

function logRootMeanSquare(values: Float64Array, period: number, start: number): Float64Array {
  const squares = values.map((value) => value * value);
  return sma(squares, period, start).map((meanSquare) => logFloored(Math.sqrt(Math.abs(meanSquare))));
}

export function buildFeatures({ dates, columns: prices }: Table<Field>): FeatureTable {
  const { high, low, close, volume } = prices;
  const indicators = indicatorsOf(prices);
  const { sma20, ema12, bb_upper, bb_lower, obv: balance } = indicators;
  const logReturn = (period: number): Float64Array => close.map((now, row) => Math.log(now / at(close, row - period)));
  const perClose = (column: Float64Array): Float64Array => column.map((value, row) => value / at(close, row));
  const return1 = logReturn(1);
  const volatility5 = logRootMeanSquare(return1, HORIZON, 1);
  const ranges = high.map((top, row) => Math.log(top / at(low, row)));
  // In whole units, so that a spell without volume leaves exactly nothing in the running sum.
  const usualVolume = sma(volume.map(Math.ceil), 20);

  const isAfterHole = dates.map((date, row) => daysBetween(dates[row - 1] ?? date, date) > MAX_OUTCOME_GAP_DAYS);
  const later = (column: Float64Array, bars: number): Float64Array =>
    column.map((_, row) =>
      isAfterHole.slice(row + 1, row + bars + 1).includes(true) ? Number.NaN : at(column, row + bars),
    );
  const nextReturn = later(return1, 1);

  const columns = {
    ...prices,
    ...indicators,
    return1,
    return5: logReturn(5),
    return21: logReturn(21),
    volatility5,
    volatility21: logRootMeanSquare(return1, 21, 1),
    volatility63: logRootMeanSquare(return1, WARM_UP, 1),
    range5: logRootMeanSquare(ranges, 5, 0),
    sma_distance: perClose(sma20).map((share) => 1 - share),
    ema_distance: perClose(ema12).map((share) => 1 - share),
    macd_share: perClose(indicators.macd),
    macd_hist_share: perClose(indicators.macd_hist),
    bb_position: close.map((now, row) => ratio(now - at(sma20, row), at(bb_upper, row) - at(bb_lower, row))),
    atr_share: perClose(indicators.atr14).map(logFloored),
    obv_trend: balance.map((now, row) => ratio(now - at(balance, row - 20), 20 * at(usualVolume, row))),
    relative_volume: volume.map((now, row) => (now > 0 ? Math.log(now / at(usualVolume, row)) : 0)),
    next_return: nextReturn,
    next_up: nextReturn.map((change) => (Number.isNaN(change) ? change : Number(change > 0))),
    next_volatility: later(volatility5, HORIZON),
  };
  return { dates, columns };
}

/** Identifies the bars up to a date. */
export function dataHash({ dates, columns }: Table<Field>, through: string): string {
  const rows = dates.findLastIndex((date) => date <= through) + 1;
  const hash = createHash("sha256").update(dates.slice(0, rows).join());
  for (const field of FIELDS) hash.update(columns[field].subarray(0, rows));
  return hash.digest("hex").slice(0, 16);
}

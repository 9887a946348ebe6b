// Indicators of momentum, range and volume, with TA-Lib's conventions: rows in warm-up are NaN, and 0/0 is 0.
import type { Field } from "../prices/bars.js";
import { sma, warmingUp } from "./averages.js";

export type Prices = Record<Field, Float64Array>;

/** `Math.max(value, 0)` without a branch, which the processor would mispredict on every other bar. */
function positivePart(value: number): number {
  return (value + Math.abs(value)) * 0.5;
}

function percent(part: number, whole: number): number {
  return whole > 0 ? (100 * part) / whole : 0;
}

function trueRange(high: number, low: number, previousClose: number): number {
  return high - low + positivePart(previousClose - high) + positivePart(low - previousClose);
}

export function rsi(close: Float64Array, period: number): Float64Array {
  const result = warmingUp(close.length, period);
  const decay = 1 - 1 / period;
  let gains = 0;
  let moves = 0;
  for (let row = 1; row < close.length; row++) {
    const change = (close[row] as number) - (close[row - 1] as number);
    const kept = row > period ? decay : 1;
    gains = gains * kept + positivePart(change);
    moves = moves * kept + Math.abs(change);
    if (row >= period) result[row] = percent(gains, moves);
  }
  return result;
}

export function atr({ high, low, close }: Prices, period: number): Float64Array {
  const result = warmingUp(close.length, period);
  const weight = 1 / period;
  let average = 0;
  for (let row = 1; row < close.length; row++) {
    const range = trueRange(high[row] as number, low[row] as number, close[row - 1] as number);
    average = average * (row > period ? 1 - weight : 1) + range * weight;
    if (row >= period) result[row] = average;
  }
  return result;
}

/** The true range divides both directional indicators, so it cancels out of their ratio. */
export function adx({ high, low }: Prices, period: number): Float64Array {
  const first = 2 * period - 1;
  const result = warmingUp(high.length, first);
  const weight = 1 / period;
  let upward = 0;
  let downward = 0;
  let average = 0;
  for (let row = 1; row < high.length; row++) {
    const rise = (high[row] as number) - (high[row - 1] as number);
    const fall = (low[row - 1] as number) - (low[row] as number);
    const kept = row >= period ? 1 - weight : 1;
    upward = upward * kept + positivePart(rise) * +(rise > fall);
    downward = downward * kept + positivePart(fall) * +(fall > rise);
    if (row >= period && upward + downward > 0) {
      const strength = percent(Math.abs(upward - downward), upward + downward);
      average = average * (row > first ? 1 - weight : 1) + strength * weight;
    }
    if (row >= first) result[row] = average;
  }
  return result;
}

function larger(a: number, b: number): number {
  return a + positivePart(b - a);
}

function smaller(a: number, b: number): number {
  return a - positivePart(a - b);
}

/**
 * Where the close lies between the period's lowest low (`bottom`) and highest high (`bottom + 100`). Every window is
 * the tail of one block of `period` rows and the head of the next, so each row is looked at only twice (van Herk).
 */
function rangePosition({ high, low, close }: Prices, period: number, bottom: number): Float64Array {
  const result = warmingUp(close.length, period - 1);
  const tailHighs = new Float64Array(period);
  const tailLows = new Float64Array(period);
  for (let first = period - 1; first < close.length; first += period) {
    let highest = high[first] as number;
    let lowest = low[first] as number;
    for (let back = 0; back < period; back++) {
      highest = larger(highest, high[first - back] as number);
      lowest = smaller(lowest, low[first - back] as number);
      tailHighs[period - 1 - back] = highest;
      tailLows[period - 1 - back] = lowest;
    }
    highest = high[first] as number;
    lowest = low[first] as number;
    for (let row = first, end = Math.min(first + period, close.length); row < end; row++) {
      highest = larger(highest, high[row] as number);
      lowest = smaller(lowest, low[row] as number);
      const top = larger(highest, tailHighs[row - first] as number);
      const floor = smaller(lowest, tailLows[row - first] as number);
      result[row] = top > floor ? bottom + (100 * ((close[row] as number) - floor)) / (top - floor) : 0;
    }
  }
  return result;
}

export function williamsR(prices: Prices, period: number): Float64Array {
  return rangePosition(prices, period, -100);
}

/** The slow stochastic oscillator. */
export function stochastic(prices: Prices, period: number, smoothing: number): Record<"k" | "d", Float64Array> {
  const k = sma(rangePosition(prices, period, 0), smoothing, period - 1);
  const d = sma(k, smoothing, period + smoothing - 2);
  return { k: k.fill(Number.NaN, 0, period + 2 * smoothing - 3), d };
}

export function obv({ close, volume }: Prices): Float64Array {
  const result = new Float64Array(close.length);
  let balance = volume[0] as number;
  result[0] = balance;
  for (let row = 1; row < close.length; row++) {
    const change = (close[row] as number) - (close[row - 1] as number);
    balance += (+(change > 0) - +(change < 0)) * (volume[row] as number);
    result[row] = balance;
  }
  return result;
}

export function roc(close: Float64Array, period: number): Float64Array {
  const result = warmingUp(close.length, period);
  for (let row = period; row < close.length; row++) {
    result[row] = ((close[row] as number) / (close[row - period] as number) - 1) * 100;
  }
  return result;
}

function typicalPrice({ high, low, close }: Prices, row: number): number {
  return ((high[row] as number) + (low[row] as number) + (close[row] as number)) / 3;
}

export function cci(prices: Prices, period: number): Float64Array {
  const result = warmingUp(prices.close.length, period - 1);
  const window = new Float64Array(period);
  let sum = 0;
  for (let row = 0, slot = 0; row < result.length; row++, slot = slot + 1 === period ? 0 : slot + 1) {
    const price = typicalPrice(prices, row);
    sum += price - (window[slot] as number);
    window[slot] = price;
    if (row < period - 1) continue;
    const average = sum / period;
    let deviations = 0;
    for (let index = 0; index < period; index++) deviations += Math.abs((window[index] as number) - average);
    // Anything smaller is rounding left in the running sum.
    result[row] = deviations > 1e-9 * sum ? ((price - average) * period) / (0.015 * deviations) : 0;
  }
  return result;
}

export function mfi(prices: Prices, period: number): Float64Array {
  const result = warmingUp(prices.close.length, period);
  const inflows = new Float64Array(period);
  const flows = new Float64Array(period);
  let inflow = 0;
  let total = 0;
  let previous = typicalPrice(prices, 0);
  for (let row = 1, slot = 0; row < result.length; row++, slot = slot + 1 === period ? 0 : slot + 1) {
    const price = typicalPrice(prices, row);
    // Equal typical prices can differ in their last bit.
    const flow = price * (prices.volume[row] as number) * +(Math.abs(price - previous) > 1e-14 * price);
    const rising = flow * +(price > previous);
    inflow += rising - (inflows[slot] as number);
    total += flow - (flows[slot] as number);
    inflows[slot] = rising;
    flows[slot] = flow;
    previous = price;
    if (row >= period) result[row] = total < 1 ? 0 : percent(inflow, total);
  }
  return result;
}

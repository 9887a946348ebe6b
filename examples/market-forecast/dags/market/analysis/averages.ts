// Indicators built on moving averages, with TA-Lib's conventions. Rows still in warm-up are NaN.

export function warmingUp(length: number, firstFilled: number): Float64Array {
  return new Float64Array(length).fill(Number.NaN, 0, firstFilled);
}

function sumOf(values: Float64Array, start: number, end: number): number {
  let sum = 0;
  for (let row = start; row < end; row++) sum += values[row] as number;
  return sum;
}

/** `start` is the first row of `values` that is filled. */
export function sma(values: Float64Array, period: number, start = 0): Float64Array {
  const first = start + period - 1;
  const result = warmingUp(values.length, first);
  let sum = sumOf(values, start, first);
  for (let row = first; row < values.length; row++) {
    sum += values[row] as number;
    result[row] = sum / period;
    sum -= values[row - period + 1] as number;
  }
  return result;
}

/** Seeded with the mean of its first period. */
export function ema(values: Float64Array, period: number): Float64Array {
  const result = warmingUp(values.length, period - 1);
  const weight = 2 / (period + 1);
  let average = sumOf(values, 0, period) / period;
  result[period - 1] = average;
  for (let row = period; row < values.length; row++) {
    average = average * (1 - weight) + (values[row] as number) * weight;
    result[row] = average;
  }
  return result;
}

/** Both averages start on the same row, so early on this is not `ema(fast) - ema(slow)`. */
export function macd(
  close: Float64Array,
  fastPeriod: number,
  slowPeriod: number,
  signalPeriod: number,
): Record<"line" | "signal" | "histogram", Float64Array> {
  const first = slowPeriod + signalPeriod - 2;
  const line = warmingUp(close.length, first);
  const signal = warmingUp(close.length, first);
  const histogram = warmingUp(close.length, first);
  const fastWeight = 2 / (fastPeriod + 1);
  const slowWeight = 2 / (slowPeriod + 1);
  const signalWeight = 2 / (signalPeriod + 1);
  let fast = sumOf(close, slowPeriod - fastPeriod, slowPeriod) / fastPeriod;
  let slow = sumOf(close, 0, slowPeriod) / slowPeriod;
  let smoothed = (fast - slow) / signalPeriod;
  for (let row = slowPeriod; row < close.length; row++) {
    fast += ((close[row] as number) - fast) * fastWeight;
    slow += ((close[row] as number) - slow) * slowWeight;
    const spread = fast - slow;
    smoothed += row <= first ? spread / signalPeriod : (spread - smoothed) * signalWeight;
    if (row < first) continue;
    line[row] = spread;
    signal[row] = smoothed;
    histogram[row] = spread - smoothed;
  }
  return { line, signal, histogram };
}

/** Bands at `width` population standard deviations. */
export function bollinger(
  close: Float64Array,
  period: number,
  width: number,
): Record<"upper" | "middle" | "lower", Float64Array> {
  const middle = sma(close, period);
  const upper = warmingUp(close.length, period - 1);
  const lower = warmingUp(close.length, period - 1);
  let squares = 0;
  for (let row = 0; row < close.length; row++) {
    const entering = close[row] as number;
    squares += entering * entering;
    if (row < period - 1) continue;
    const average = middle[row] as number;
    const variance = squares / period - average * average;
    // Anything smaller is rounding left in the running sums.
    const band = variance > 1e-12 * average * average ? width * Math.sqrt(variance) : 0;
    upper[row] = average + band;
    lower[row] = average - band;
    const leaving = close[row - period + 1] as number;
    squares -= leaving * leaving;
  }
  return { upper, middle, lower };
}

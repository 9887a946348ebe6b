import { uniformInt } from "pure-rand/distribution/uniformInt";
import { xoroshiro128plus } from "pure-rand/generator/xoroshiro128plus";

type Numbers = readonly number[] | Float64Array;
export type Interval = [low: number, high: number];

const SEED = 20_000_103;
const RESAMPLES = 1000;
/** About a month: long enough to keep together the days whose errors go together. */
const BLOCK_LENGTH = 20;

export function mean(values: Numbers): number {
  let sum = 0;
  for (const value of values) sum += value;
  return sum / values.length;
}

/** NaN when there are no values. */
function quantile(values: Numbers, share: number): number {
  return new Float64Array(values).sort()[Math.round(share * (values.length - 1))] ?? Number.NaN;
}

export function median(values: Numbers): number {
  return quantile(values, 0.5);
}

/** The range that holds the middle `coverage` of the values. */
export function middle(values: Numbers, coverage: number): Interval {
  return [quantile(values, (1 - coverage) / 2), quantile(values, (1 + coverage) / 2)];
}

/** A 95% interval for the mean of a time series, by a seeded circular block bootstrap. */
export function meanInterval(values: readonly number[]): Interval {
  const blockMeans = values.map((_, start) => {
    let sum = 0;
    for (let step = 0; step < BLOCK_LENGTH; step++) sum += values[(start + step) % values.length] as number;
    return sum / BLOCK_LENGTH;
  });
  const random = xoroshiro128plus(SEED);
  const blocks = Math.ceil(values.length / BLOCK_LENGTH);
  const resample = (): number => {
    let sum = 0;
    for (let block = 0; block < blocks; block++) sum += blockMeans[uniformInt(random, 0, values.length - 1)] as number;
    return sum / blocks;
  };
  return middle(Array.from({ length: RESAMPLES }, resample), 0.95);
}

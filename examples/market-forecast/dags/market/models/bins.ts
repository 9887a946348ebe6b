import type { Dataset } from "./dataset.js";

export const MAX_BINS = 256;
const SAMPLE_ROWS = 20_000;

export interface Binned {
  /** Per feature, ascending. A value's bin is the number of cuts that do not exceed it. */
  cuts: Float64Array[];
  /** One array for every four features, whose bins share each row's word. */
  words: Int32Array[];
}

function quantileCuts({ features, width, labels }: Dataset, column: number, bins: number): Float64Array {
  const sample = new Float64Array(Math.min(labels.length, SAMPLE_ROWS));
  for (let index = 0; index < sample.length; index++) {
    sample[index] = features[Math.floor((index * labels.length) / sample.length) * width + column] as number;
  }
  sample.sort();
  const cuts = new Set<number>();
  for (let bin = 1; bin < bins; bin++) cuts.add(sample[Math.floor((bin * sample.length) / bins)] as number);
  return new Float64Array(cuts);
}

export function binFeatures(data: Dataset, bins: number): Binned {
  const { features, width, labels } = data;
  const cuts = Array.from({ length: width }, (_, column) => quantileCuts(data, column, bins));
  const padded = new Float64Array(width * MAX_BINS).fill(Number.POSITIVE_INFINITY);
  for (const [column, values] of cuts.entries()) padded.set(values, column * MAX_BINS);
  const firstStep = (2 ** Math.ceil(Math.log2(bins) - 1)) | 0;
  const words = Array.from({ length: Math.ceil(width / 4) }, () => new Int32Array(labels.length));
  for (let row = 0; row < labels.length; row++) {
    for (let column = 0; column < width; column++) {
      const value = features[row * width + column] as number;
      // A binary search without branches, which would be mispredicted half the time.
      let bin = 0;
      for (let step = firstStep; step > 0; step >>= 1) {
        bin += step & -((padded[column * MAX_BINS + bin + step - 1] as number) <= value);
      }
      ((words[column >> 2] as Int32Array)[row] as number) |= bin << (8 * (column & 3));
    }
  }
  return { cuts, words };
}

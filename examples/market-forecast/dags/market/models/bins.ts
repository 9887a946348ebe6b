import type { Dataset } from "./dataset.js";

export const MAX_BINS = 256;
const SAMPLE_ROWS = 20_000;

export interface Binned {
  /** Per feature, ascending. A value's bin is the number of cuts that do not exceed it. */
  cuts: Float64Array[];
  /** Row after row, four bins to a word: the order in which histograms are built. */
  words: Int32Array;
  wordsPerRow: number;
  /** Feature after feature: the order in which rows are sent left or right. */
  columns: Uint8Array[];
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
  const wordsPerRow = Math.ceil(width / 4);
  const words = new Int32Array(labels.length * wordsPerRow);
  const columns = cuts.map(() => new Uint8Array(labels.length));
  for (let row = 0; row < labels.length; row++) {
    for (let column = 0; column < width; column++) {
      const value = features[row * width + column] as number;
      // A binary search without branches, which would be mispredicted half the time.
      let bin = 0;
      for (let step = firstStep; step > 0; step >>= 1) {
        bin += step & -((padded[column * MAX_BINS + bin + step - 1] as number) <= value);
      }
      (words[row * wordsPerRow + (column >> 2)] as number) |= bin << (8 * (column & 3));
      (columns[column] as Uint8Array)[row] = bin;
    }
  }
  return { cuts, words, wordsPerRow, columns };
}

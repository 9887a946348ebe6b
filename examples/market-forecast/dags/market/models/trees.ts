// Histogram gradient-boosted trees, with XGBoost's gain and leaf values. Nothing in them is random.
import { mean } from "../analysis/statistics.js";
import { type Binned, binFeatures, MAX_BINS } from "./bins.js";
import { type Dataset, fromMargin, type Objective, sigmoid } from "./dataset.js";

export interface TreeOptions {
  trees: number;
  depth: number;
  learningRate: number;
  /** At most 256. */
  bins: number;
  /** The L2 penalty on leaf values. */
  penalty: number;
  /** The least sum of second derivatives in a leaf. */
  minLeafWeight: number;
}

/** A leaf's value, or a split that sends values below `threshold` to the left. */
type TreeNode = number | { feature: number; threshold: number; left: TreeNode; right: TreeNode };

export interface TreeModel {
  kind: "trees";
  objective: Objective;
  base: number;
  trees: TreeNode[];
  /** Per feature, the total gain of its splits. */
  gains: number[];
}

/** A stretch of the row order, with the sums of its gradients and of their weights (second derivatives). */
interface Region {
  start: number;
  end: number;
  gradient: number;
  weight: number;
}

interface Split {
  feature: number;
  bin: number;
  gain: number;
  leftGradient: number;
  leftWeight: number;
}

/** Weights are rounded up to whole steps of this, so that they can share a number with the gradients. */
const LOGISTIC_WEIGHT_STEP = 1 / 64;

function distanceBetween(a: Float64Array, b: Float64Array): number {
  let sum = 0;
  for (let row = 0; row < a.length; row++) sum += Math.abs((a[row] as number) - (b[row] as number));
  return sum;
}

class Booster {
  readonly gains: number[];
  private readonly binned: Binned;
  private readonly margins: Float64Array;
  private readonly packed: Float64Array;
  private readonly weightStep: number;
  /** What one step of weight counts for in a packed number. */
  private unit = 1;
  private readonly order: Int32Array;
  private readonly spare: Int32Array;
  /** A packed sum for each bin of each feature. One histogram per depth: a node's own is reused for its larger child. */
  private readonly histograms: Float64Array[];

  constructor(
    private readonly data: Dataset,
    private readonly objective: Objective,
    private readonly options: TreeOptions,
    base: number,
  ) {
    const rows = data.labels.length;
    this.gains = Array(data.width).fill(0);
    this.binned = binFeatures(data, options.bins);
    this.margins = new Float64Array(rows).fill(base);
    this.packed = new Float64Array(rows);
    this.weightStep = objective === "logistic" ? LOGISTIC_WEIGHT_STEP : 1;
    this.order = new Int32Array(rows);
    this.spare = new Int32Array(rows);
    const size = 4 * this.binned.wordsPerRow * MAX_BINS;
    this.histograms = Array.from({ length: options.depth + 1 }, () => new Float64Array(size));
  }

  nextTree(): TreeNode {
    const root = this.differentiate();
    return this.grow(root, 0, this.fill(this.histograms[0] as Float64Array, root));
  }

  /**
   * Packs each row's gradient and weight into one number, so that one addition sums both: the weight in whole steps,
   * each worth more than any sum of gradients. A double has the digits for that up to about a million rows.
   */
  private differentiate(): Region {
    const { margins, packed, order, weightStep } = this;
    const { labels } = this.data;
    const isLogistic = this.objective === "logistic";
    const bound = isLogistic ? labels.length : distanceBetween(margins, labels) + Number.EPSILON;
    const unit = 2 ** Math.ceil(Math.log2(3 * bound));
    let gradient = 0;
    let steps = 0;
    for (let row = 0; row < labels.length; row++) {
      const prediction = isLogistic ? sigmoid(margins[row] as number) : (margins[row] as number);
      const rowGradient = prediction - (labels[row] as number);
      const rowSteps = isLogistic ? Math.ceil((prediction * (1 - prediction)) / LOGISTIC_WEIGHT_STEP) : 1;
      packed[row] = rowSteps * unit + rowGradient;
      gradient += rowGradient;
      steps += rowSteps;
      order[row] = row;
    }
    this.unit = unit;
    return { start: 0, end: labels.length, gradient, weight: steps * weightStep };
  }

  private grow(region: Region, depth: number, histogram: Float64Array): TreeNode {
    const split = depth < this.options.depth ? this.bestSplit(region, histogram) : undefined;
    if (!split) return this.leaf(region);
    const { feature, bin, gain, leftGradient, leftWeight } = split;
    (this.gains[feature] as number) += gain;
    const middle = this.partition(region, split);
    const left = { start: region.start, end: middle, gradient: leftGradient, weight: leftWeight };
    const right = {
      start: middle,
      end: region.end,
      gradient: region.gradient - leftGradient,
      weight: region.weight - leftWeight,
    };
    // Only the smaller child's rows are read: the larger child's histogram is what remains of the parent's.
    const [smaller, larger] = middle - region.start <= region.end - middle ? [left, right] : [right, left];
    const smallerHistogram = this.histograms[depth + 1] as Float64Array;
    if (depth + 1 < this.options.depth) this.subtract(histogram, this.fill(smallerHistogram, smaller));
    const first = this.grow(smaller, depth + 1, smallerHistogram);
    const second = this.grow(larger, depth + 1, histogram);
    const threshold = this.binned.cuts[feature]?.[bin] as number;
    return { feature, threshold, left: smaller === left ? first : second, right: smaller === left ? second : first };
  }

  /** Most of the time goes here, hence four features to a step, in integer arithmetic. */
  private fill(histogram: Float64Array, { start, end }: Region): Float64Array {
    const { order, packed } = this;
    const { words, wordsPerRow } = this.binned;
    histogram.fill(0);
    for (let position = start; position < end; position++) {
      const row = order[position] as number;
      const derivatives = packed[row] as number;
      const firstWord = row * wordsPerRow;
      for (let word = 0; word < wordsPerRow; word++) {
        const bins = words[(firstWord + word) | 0] as number;
        const offset = word << 10;
        (histogram[offset | (bins & 255)] as number) += derivatives;
        (histogram[offset | 256 | ((bins >> 8) & 255)] as number) += derivatives;
        (histogram[offset | 512 | ((bins >> 16) & 255)] as number) += derivatives;
        (histogram[offset | 768 | (bins >>> 24)] as number) += derivatives;
      }
    }
    return histogram;
  }

  private subtract(whole: Float64Array, part: Float64Array): void {
    const { bins } = this.options;
    for (let offset = 0; offset < whole.length; offset += MAX_BINS) {
      for (let cell = offset; cell < offset + bins; cell++) (whole[cell] as number) -= part[cell] as number;
    }
  }

  private bestSplit({ gradient, weight }: Region, histogram: Float64Array): Split | undefined {
    const { penalty, minLeafWeight } = this.options;
    const { unit, weightStep } = this;
    const unsplit = (gradient * gradient) / (weight + penalty);
    let best: Split | undefined;
    let bestScore = unsplit + 1e-6;
    for (let feature = 0; feature < this.data.width; feature++) {
      const cutCount = (this.binned.cuts[feature] as Float64Array).length;
      let leftGradient = 0;
      let leftWeight = 0;
      for (let bin = 0; bin < cutCount; bin++) {
        const sums = histogram[feature * MAX_BINS + bin] as number;
        const steps = Math.floor(sums / unit + 0.5);
        leftGradient += sums - steps * unit;
        leftWeight += steps * weightStep;
        if (leftWeight < minLeafWeight) continue;
        if (weight - leftWeight < minLeafWeight) break;
        const rightGradient = gradient - leftGradient;
        const score =
          (leftGradient * leftGradient) / (leftWeight + penalty) +
          (rightGradient * rightGradient) / (weight - leftWeight + penalty);
        if (score <= bestScore) continue;
        bestScore = score;
        best = { feature, bin, gain: score - unsplit, leftGradient, leftWeight };
      }
    }
    return best;
  }

  /** Moves the rows that go left to the front, in order, and returns where the others start. */
  private partition({ start, end }: Region, { feature, bin }: Split): number {
    const { order, spare } = this;
    const column = this.binned.columns[feature] as Uint8Array;
    let left = start;
    let right = 0;
    for (let position = start; position < end; position++) {
      const row = order[position] as number;
      // Writing to both sides and advancing one avoids a branch that cannot be predicted.
      const goesRight = (bin - (column[row] as number)) >>> 31;
      order[left] = row;
      spare[right] = row;
      left += 1 - goesRight;
      right += goesRight;
    }
    order.set(spare.subarray(0, right), left);
    return left;
  }

  private leaf({ start, end, gradient, weight }: Region): number {
    const { order, margins } = this;
    const value = (-this.options.learningRate * gradient) / (weight + this.options.penalty);
    for (let position = start; position < end; position++) (margins[order[position] as number] as number) += value;
    return value;
  }
}

export function fitTrees(data: Dataset, objective: Objective, options: TreeOptions): TreeModel {
  const average = mean(data.labels);
  const base = objective === "logistic" ? Math.log((average + 1e-6) / (1 - average + 1e-6)) : average;
  const booster = new Booster(data, objective, options, base);
  const trees = Array.from({ length: options.trees }, () => booster.nextTree());
  return { kind: "trees", objective, base, trees, gains: booster.gains };
}

export function predictTrees({ objective, base, trees }: TreeModel, row: Float64Array): number {
  let margin = base;
  for (let node of trees) {
    while (typeof node !== "number") node = (row[node.feature] as number) < node.threshold ? node.left : node.right;
    margin += node;
  }
  return fromMargin(objective, margin);
}

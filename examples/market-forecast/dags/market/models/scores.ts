import { type FeatureTable, HORIZON, WARM_UP } from "../analysis/features.js";
import { type Interval, mean, meanInterval } from "../analysis/statistics.js";
import type { Target } from "./candidates.js";
import { outcomesOf } from "./walk-forward.js";

const LOSSES = {
  misses: (prediction: number, outcome: number): number => Number(Number(prediction >= 0.5) !== outcome),
  squaredError: (prediction: number, outcome: number): number => (prediction - outcome) ** 2,
};

export interface Comparison {
  baseline: string;
  measure: keyof typeof LOSSES;
  modelLoss: number;
  baselineLoss: number;
  /** A 95% interval for the baseline's loss less the model's. */
  advantage: Interval;
}

export interface Score {
  rows: number;
  /** The mean squared error, by which models are ranked: for a probability, the Brier score. */
  loss: number;
  comparisons: Comparison[];
  /** Whether each interval lies wholly on the model's side. */
  beatsBaselines: boolean;
}

/** On each row, the mean of the outcomes that were known by then. */
function averageSoFar(table: FeatureTable, target: Target): Float64Array {
  const outcomes = outcomesOf(table, target);
  let sum = 0;
  let count = 0;
  return outcomes.map((_, row) => {
    const known = outcomes[row - HORIZON] as number;
    if (row - HORIZON >= WARM_UP && !Number.isNaN(known)) {
      sum += known;
      count++;
    }
    return sum / count;
  });
}

/** The second of each pair stops a model from winning merely by having learnt the average. */
function baselinesOf(table: FeatureTable, target: Target): [string, Comparison["measure"], Float64Array][] {
  const average = averageSoFar(table, target);
  if (target === "direction") {
    return [
      ["always up", "misses", average.map(() => 1)],
      ["share of up days so far", "squaredError", average],
    ];
  }
  return [
    ["last five days", "squaredError", table.columns.volatility5],
    ["average so far", "squaredError", average],
  ];
}

/** The rows that have both a prediction and an outcome. */
export function scorableRows(predictions: Float64Array, outcomes: Float64Array): number[] {
  return [...outcomes.keys()].filter((row) => !Number.isNaN((predictions[row] as number) + (outcomes[row] as number)));
}

/** What is forecast when no model is in use: the baseline that has erred least. */
export function bestBaseline(table: FeatureTable, target: Target): Float64Array {
  const outcomes = outcomesOf(table, target);
  const rows = scorableRows(averageSoFar(table, target), outcomes);
  const lossOf = (naive: Float64Array): number =>
    mean(rows.map((row) => LOSSES.squaredError(naive[row] as number, outcomes[row] as number)));
  const baselines = baselinesOf(table, target).map(([, , naive]) => naive);
  return baselines.reduce((best, next) => (lossOf(next) < lossOf(best) ? next : best));
}

export function score(table: FeatureTable, target: Target, predictions: Float64Array): Score {
  const outcomes = outcomesOf(table, target);
  const rows = scorableRows(predictions, outcomes);
  const lossesOf = (values: Float64Array, measure: Comparison["measure"]): number[] =>
    rows.map((row) => LOSSES[measure](values[row] as number, outcomes[row] as number));
  const comparisons = baselinesOf(table, target).map(([baseline, measure, naive]): Comparison => {
    const [ours, theirs] = [lossesOf(predictions, measure), lossesOf(naive, measure)];
    const advantage = meanInterval(theirs.map((loss, index) => loss - (ours[index] as number)));
    return { baseline, measure, modelLoss: mean(ours), baselineLoss: mean(theirs), advantage };
  });
  return {
    rows: rows.length,
    loss: mean(lossesOf(predictions, "squaredError")),
    comparisons,
    beatsBaselines: comparisons.every(({ advantage: [low] }) => low > 1e-9),
  };
}

import { FEATURE_NAMES, type FeatureTable, HORIZON, WARM_UP } from "../analysis/features.js";
import { DataError } from "../prices/bars.js";
import { type Candidate, type Model, predict, type Target } from "./candidates.js";
import type { Dataset } from "./dataset.js";

/** Folds are counted from the first bar, so that new bars never move an old fold. */
const FOLD_ROWS = 252;
const MIN_TRAINING_ROWS = 100;
export const FIRST_PREDICTED_ROW = WARM_UP + FOLD_ROWS + HORIZON;

export function outcomesOf(table: FeatureTable, target: Target): Float64Array {
  return target === "direction" ? table.columns.next_up : table.columns.next_volatility;
}

export function featuresAt(table: FeatureTable, row: number): Float64Array {
  return new Float64Array(FEATURE_NAMES.map((name) => table.columns[name][row] as number));
}

/** Gives the rows before `end` that have every feature and an outcome. */
function trainingSets(table: FeatureTable, target: Target): (end: number) => Dataset {
  const outcomes = outcomesOf(table, target);
  const rows = [...outcomes.keys()].filter((row) => row >= WARM_UP && !Number.isNaN(outcomes[row]));
  const width = FEATURE_NAMES.length;
  const features = new Float64Array(rows.length * width);
  for (const [position, row] of rows.entries()) features.set(featuresAt(table, row), position * width);
  const labels = new Float64Array(rows.map((row) => outcomes[row] as number));
  return (end) => {
    const count = rows.findLastIndex((row) => row < end) + 1;
    if (count < MIN_TRAINING_ROWS) throw new DataError("the first year has too many gaps to train on. Leave it out.");
    return { features: features.subarray(0, count * width), width, labels: labels.subarray(0, count) };
  };
}

/**
 * Predicts each year with a model fitted on the years before it, less a gap as long as the outcomes look ahead.
 * `model` is then fitted on everything, for use from the last bar on.
 */
export function walkForward(table: FeatureTable, candidate: Candidate): { predictions: Float64Array; model: Model } {
  const rows = table.dates.length;
  const rowsBefore = trainingSets(table, candidate.target);
  const predictions = new Float64Array(rows).fill(Number.NaN);
  for (let start = FIRST_PREDICTED_ROW; start < rows; start += FOLD_ROWS) {
    const model = candidate.fit(rowsBefore(start - HORIZON));
    const end = Math.min(start + FOLD_ROWS, rows);
    for (let row = start; row < end; row++) predictions[row] = predict(model, featuresAt(table, row));
  }
  return { predictions, model: candidate.fit(rowsBefore(rows)) };
}

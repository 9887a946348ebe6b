import { dataHash, type FeatureTable } from "../analysis/features.js";
import { mean } from "../analysis/statistics.js";
import { type Model, predict, type Target } from "./candidates.js";
import type { Spread } from "./forecast.js";
import { type Score, scorableRows } from "./scores.js";
import { featuresAt, outcomesOf } from "./walk-forward.js";

/** The fewest new outcomes on which a challenger may unseat the current model. */
export const MIN_FRESH_ROWS = 20;

export interface Version {
  id: string;
  target: Target;
  name: string;
  /** The date of the last bar that it was trained on. */
  dataThrough: string;
  dataHash: string;
  score: Score;
  model: Model;
  /** For a model of volatility. */
  spread?: Spread;
}

export interface Challenger {
  version: Version;
  predictions: Float64Array;
}

export interface Verdict {
  /** `retire` goes back to the baseline. */
  action: "promote" | "keep" | "retire";
  reason: string;
}

/** The best of those that beat the baselines, else the best. */
export function bestOf(challengers: Challenger[]): Challenger {
  const scoreOf = ({ version }: Challenger): Score => version.score;
  const winners = challengers.filter((challenger) => scoreOf(challenger).beatsBaselines);
  return (winners.length > 0 ? winners : challengers).reduce((a, b) => (scoreOf(b).loss < scoreOf(a).loss ? b : a));
}

export function judge(table: FeatureTable, { version, predictions }: Challenger, current?: Version): Verdict {
  if (!version.score.beatsBaselines) {
    const reason = "No model beats the baselines, so the forecast is the better baseline's.";
    return { action: current ? "retire" : "keep", reason };
  }
  const beats = `The ${version.name} model beats the baselines`;
  if (!current) return { action: "promote", reason: `${beats}, and is now in use.` };
  if (current.id === version.id) return { action: "keep", reason: `${beats}, and is already in use.` };

  // The current model has seen every bar up to its date, so only later ones are a fair test.
  const outcomes = outcomesOf(table, version.target);
  const fresh = scorableRows(predictions, outcomes).filter((row) => (table.dates[row] as string) > current.dataThrough);
  if (fresh.length < MIN_FRESH_ROWS) {
    return dataHash(table, current.dataThrough) === current.dataHash
      ? { action: "keep", reason: `${beats}, but the current model stays until ${MIN_FRESH_ROWS} new days can judge.` }
      : { action: "promote", reason: `${beats}, and replaces one trained on a history that has since changed.` };
  }
  const lossOf = (predictionAt: (row: number) => number): number =>
    mean(fresh.map((row) => (predictionAt(row) - (outcomes[row] as number)) ** 2));
  const ours = lossOf((row) => predictions[row] as number);
  const theirs = lossOf((row) => predict(current.model, featuresAt(table, row)));
  const figures = `error ${ours.toFixed(4)} against ${theirs.toFixed(4)} on ${fresh.length} new days`;
  return ours < theirs
    ? { action: "promote", reason: `${beats} and the previous model (${figures}), and is now in use.` }
    : { action: "keep", reason: `${beats} but not the current model (${figures}), which stays.` };
}

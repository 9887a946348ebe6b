import { FEATURE_NAMES, type Feature } from "../analysis/features.js";
import type { Dataset } from "./dataset.js";
import { fitLinear, type LinearModel, predictLinear } from "./linear.js";
import { fitTrees, predictTrees, type TreeModel, type TreeOptions } from "./trees.js";

export const TARGETS = ["direction", "volatility"] as const;
export type Target = (typeof TARGETS)[number];
export type Model = LinearModel | TreeModel;

export interface Candidate {
  target: Target;
  name: string;
  fit(data: Dataset): Model;
}

/** Small and heavily damped, because daily prices are mostly noise. Fixed, so that no score is flattered by tuning. */
const TREES: TreeOptions = { trees: 50, depth: 3, learningRate: 0.1, bins: 32, penalty: 20, minLeafWeight: 20 };

export const CANDIDATES: Candidate[] = [
  { target: "direction", name: "logistic", fit: (data) => fitLinear(data, "logistic", 200) },
  { target: "direction", name: "trees", fit: (data) => fitTrees(data, "logistic", TREES) },
  { target: "volatility", name: "ridge", fit: (data) => fitLinear(data, "squared", 50) },
  { target: "volatility", name: "trees", fit: (data) => fitTrees(data, "squared", TREES) },
];

export function predict(model: Model, row: Float64Array): number {
  return model.kind === "linear" ? predictLinear(model, row) : predictTrees(model, row);
}

export interface Importance {
  feature: Feature;
  share: number;
}

/** Each feature's share of the trees' gain, or of the standardised weights; the largest first. */
export function importanceOf(model: Model): Importance[] {
  const sizes = model.kind === "linear" ? model.weights.slice(0, -1).map(Math.abs) : model.gains;
  const total = sizes.reduce((sum, size) => sum + size, 0) || 1;
  const shares = FEATURE_NAMES.map((feature, index) => ({ feature, share: (sizes[index] as number) / total }));
  return shares.sort((a, b) => b.share - a.share);
}

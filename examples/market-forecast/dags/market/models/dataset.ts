export interface Dataset {
  /** Row after row, each of `width` features. */
  features: Float64Array;
  width: number;
  labels: Float64Array;
}

/** `squared` predicts a number; `logistic` the probability that a label is 1. */
export type Objective = "squared" | "logistic";

export function sigmoid(margin: number): number {
  return 1 / (1 + Math.exp(-margin));
}

export function fromMargin(objective: Objective, margin: number): number {
  return objective === "logistic" ? sigmoid(margin) : margin;
}

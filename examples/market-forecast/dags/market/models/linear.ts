import { CholeskyDecomposition, Matrix } from "ml-matrix";
import { type Dataset, fromMargin, type Objective } from "./dataset.js";

/** In standard deviations: one wild day must not decide a fit or a forecast. */
const CLIP = 5;
const MAX_NEWTON_STEPS = 25;

export interface LinearModel {
  kind: "linear";
  objective: Objective;
  /** The scaling, learnt from the training rows alone. A constant feature has a scale of 0. */
  centres: number[];
  scales: number[];
  /** One per feature, then the intercept. */
  weights: number[];
}

function scalingOf({ features, width, labels }: Dataset): Pick<LinearModel, "centres" | "scales"> {
  const averageOf = (column: number, measure: (value: number) => number): number => {
    let sum = 0;
    for (let cell = column; cell < features.length; cell += width) sum += measure(features[cell] as number);
    return sum / labels.length;
  };
  const centres = Array.from({ length: width }, (_, column) => averageOf(column, (value) => value));
  const variances = centres.map((centre, column) => averageOf(column, (value) => (value - centre) ** 2));
  return { centres, scales: variances.map((variance) => (variance > 1e-18 ? 1 / Math.sqrt(variance) : 0)) };
}

/** Fills `scaled` with the standardised features that start at `offset`, and returns their margin. */
function marginOf(model: LinearModel, features: Float64Array, offset: number, scaled: Float64Array): number {
  const { centres, scales, weights } = model;
  let margin = weights[centres.length] as number;
  for (let column = 0; column < centres.length; column++) {
    const standard = ((features[offset + column] as number) - (centres[column] as number)) * (scales[column] as number);
    scaled[column] = Math.max(-CLIP, Math.min(CLIP, standard));
    margin += (scaled[column] as number) * (weights[column] as number);
  }
  return margin;
}

function newtonStep(model: LinearModel, { features, width, labels }: Dataset, penalty: number): number[] {
  const size = width + 1;
  const gradient = new Float64Array(size);
  const hessian = new Float64Array(size * size);
  const scaled = new Float64Array(size).fill(1);
  for (let row = 0; row < labels.length; row++) {
    const prediction = fromMargin(model.objective, marginOf(model, features, row * width, scaled));
    const curvature = model.objective === "logistic" ? prediction * (1 - prediction) : 1;
    for (let i = 0; i < size; i++) {
      (gradient[i] as number) += (prediction - (labels[row] as number)) * (scaled[i] as number);
      const weighted = curvature * (scaled[i] as number);
      for (let j = 0; j <= i; j++) (hessian[i * size + j] as number) += weighted * (scaled[j] as number);
    }
  }
  const system = new Matrix(size, size);
  for (let i = 0; i < size; i++) {
    // The intercept is all but free: just enough to stay finite when every label is the same.
    const shrinkage = i < width ? penalty : 1e-6;
    (gradient[i] as number) += shrinkage * (model.weights[i] as number);
    (hessian[i * size + i] as number) += shrinkage;
    for (let j = 0; j < size; j++) system.set(i, j, hessian[Math.max(i, j) * size + Math.min(i, j)] as number);
  }
  return new CholeskyDecomposition(system).solve(Matrix.columnVector([...gradient])).getColumn(0);
}

/** Ridge regression, or logistic regression with the same penalty, by Newton's method. */
export function fitLinear(data: Dataset, objective: Objective, penalty: number): LinearModel {
  const model: LinearModel = { kind: "linear", objective, ...scalingOf(data), weights: Array(data.width + 1).fill(0) };
  for (let iteration = 0; iteration < MAX_NEWTON_STEPS; iteration++) {
    const step = newtonStep(model, data, penalty);
    model.weights = model.weights.map((weight, index) => weight - (step[index] as number));
    if (objective === "squared" || Math.hypot(...step) < 1e-3) break;
  }
  return model;
}

export function predictLinear(model: LinearModel, row: Float64Array): number {
  return fromMargin(model.objective, marginOf(model, row, 0, new Float64Array(row.length)));
}

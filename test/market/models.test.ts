import { describe, expect, test } from "vitest";
import { normals, randomBars } from "../../bench/market/synthetic.js";
import { buildFeatures, dataHash } from "../../examples/market-forecast/dags/market/analysis/features.js";
import { mean, meanInterval } from "../../examples/market-forecast/dags/market/analysis/statistics.js";
import { CANDIDATES } from "../../examples/market-forecast/dags/market/models/candidates.js";
import { bestOf, judge } from "../../examples/market-forecast/dags/market/models/choice.js";
import { sigmoid } from "../../examples/market-forecast/dags/market/models/dataset.js";
import { forecastFrom, spreadOf } from "../../examples/market-forecast/dags/market/models/forecast.js";
import { fitLinear, predictLinear } from "../../examples/market-forecast/dags/market/models/linear.js";
import { score } from "../../examples/market-forecast/dags/market/models/scores.js";
import { fitTrees, predictTrees } from "../../examples/market-forecast/dags/market/models/trees.js";
import { walkForward } from "../../examples/market-forecast/dags/market/models/walk-forward.js";
import { toTable } from "../../examples/market-forecast/dags/market/prices/bars.js";

const TREES = { trees: 60, depth: 3, learningRate: 0.2, bins: 256, penalty: 1, minLeafWeight: 1 };
const WIDTH = 5;

function dataset(label, rows = 4000) {
  const normal = normals(3);
  const features = new Float64Array(rows * WIDTH).map(normal);
  const labels = new Float64Array(rows).map((_, row) => label(features.subarray(row * WIDTH), normal));
  return { features, width: WIDTH, labels };
}
const point = (...values) => Float64Array.from({ length: WIDTH }, (_, index) => values[index] ?? 0);

test("ridge recovers a plane, and its penalty shrinks the slopes alone", () => {
  const data = dataset(([a, b]) => 3 + 2 * a - b);
  expect(predictLinear(fitLinear(data, "squared", 1e-6), point(1, 4))).toBeCloseTo(1, 6);
  expect(predictLinear(fitLinear(data, "squared", 1e12), point(1, 4))).toBeCloseTo(mean(data.labels), 6);
});

test("logistic regression recovers probabilities", () => {
  const logisticNoise = (normal) => Math.log((normal() ** 2 + normal() ** 2) / (normal() ** 2 + normal() ** 2));
  const model = fitLinear(
    dataset(([a], normal) => Number(1.5 * a - 0.5 > logisticNoise(normal))),
    "logistic",
    1,
  );
  for (const a of [-1, 0, 1]) expect(predictLinear(model, point(a))).toBeCloseTo(sigmoid(1.5 * a - 0.5), 1);
});

test("one stump has the threshold, leaves and gain worked out by hand", () => {
  const data = { features: Float64Array.of(1, 2, 3, 4), width: 1, labels: Float64Array.of(0, 0, 6, 6) };
  const model = fitTrees(data, "squared", { ...TREES, trees: 1, depth: 1, learningRate: 1 });
  expect(model).toMatchObject({ base: 3, trees: [{ feature: 0, threshold: 3, left: -2, right: 2 }], gains: [24] });
});

test.each(["squared", "logistic"])("%s trees learn an interaction, and credit its features", (objective) => {
  const model = fitTrees(
    dataset((row) => Number(row[0] > 0.3 !== row[4] > -0.4)),
    objective,
    TREES,
  );
  const corners = [
    [1, 1],
    [1, -1],
    [-1, 1],
    [-1, -1],
  ].map(([a, b]) => predictTrees(model, point(a, 0, 0, 0, b)));
  expect(corners).toEqual([0, 1, 1, 0].map((label) => expect.closeTo(label, 1)));
  expect(Math.min(model.gains[0], model.gains[4])).toBeGreaterThan(20 * Math.max(...model.gains.slice(1, 4)));
});

test("the bootstrap repeats itself, and widens when days go together", () => {
  const values = Array.from({ length: 2000 }, normals(5));
  const width = ([low, high]) => high - low;
  expect(meanInterval(values)).toEqual(meanInterval(values));
  expect(width(meanInterval(values))).toBeCloseTo((2 * 1.96) / Math.sqrt(2000), 1.5);
  expect(width(meanInterval(values.map((_, day) => values[day - (day % 5)])))).toBeGreaterThan(
    1.7 * width(meanInterval(values)),
  );
});

describe("choosing", () => {
  const bars = randomBars(2000);
  const table = buildFeatures(toTable(bars));
  const [logistic, , ridge] = CANDIDATES;
  const challenger = (candidate, rows = bars.length) => {
    const known = buildFeatures(toTable(bars.slice(0, rows)));
    const { model, predictions } = walkForward(known, candidate);
    const dataThrough = known.dates.at(-1);
    const version = { ...candidate, id: dataThrough, dataThrough, dataHash: dataHash(known, dataThrough), model };
    const spread = spreadOf(known, predictions);
    return { version: { ...version, score: score(known, candidate.target, predictions), spread }, predictions };
  };
  const latest = challenger(ridge);

  test("a coin toss beats no baseline, and retires the model in use", () => {
    const toss = challenger(logistic);
    expect(judge(table, toss).action).toBe("keep");
    expect(judge(table, toss, toss.version).action).toBe("retire");
    expect(bestOf([toss, latest])).toBe(latest);
  });

  test("a model that beats the baselines must also beat the current one, on days that neither has seen", () => {
    const current = challenger(ridge, 1800).version;
    const spoilt = {
      ...current,
      model: { ...current.model, weights: current.model.weights.map((weight) => weight * 1.2) },
    };
    const spoiltOfLate = {
      ...latest,
      predictions: latest.predictions.map((value, row) => value + Number(row >= 1800)),
    };
    expect(judge(table, latest).action).toBe("promote");
    expect(judge(table, latest, spoilt).action).toBe("promote");
    expect(judge(table, spoiltOfLate, current)).toMatchObject({
      action: "keep",
      reason: expect.stringContaining("195 new days"),
    });
  });

  test("a recent model stays, unless its history has changed", () => {
    const current = challenger(ridge, 1990).version;
    expect(judge(table, latest, current).action).toBe("keep");
    expect(judge(table, latest, { ...current, dataHash: "other" }).action).toBe("promote");
  });

  test("the 80% ranges hold about 80% of later outcomes", () => {
    const volatility = challenger(ridge, 1200).version;
    const hits = Array.from({ length: 260 }, (_, index) => {
      const row = 1200 + 3 * index;
      const columns = Object.entries(table.columns).map(([name, column]) => [name, column.subarray(0, row + 1)]);
      const made = forecastFrom(
        { dates: table.dates.slice(0, row + 1), columns: Object.fromEntries(columns) },
        { volatility },
      );
      const [close, actual] = [bars[row + 1].close, Math.exp(table.columns.next_volatility[row])];
      return [
        close > made.closeLow && close < made.closeHigh,
        actual > made.volatilityLow && actual < made.volatilityHigh,
      ];
    });
    for (const kind of [0, 1]) expect(Math.abs(mean(hits.map((hit) => Number(hit[kind]))) - 0.8)).toBeLessThan(0.08);
  });
});

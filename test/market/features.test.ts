import { readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { randomBars } from "../../bench/market/synthetic.js";
import {
  buildFeatures,
  FEATURE_NAMES,
  indicatorsOf,
  WARM_UP,
} from "../../examples/market-forecast/dags/market/analysis/features.js";
import { CANDIDATES } from "../../examples/market-forecast/dags/market/models/candidates.js";
import { forecastFrom } from "../../examples/market-forecast/dags/market/models/forecast.js";
import { FIRST_PREDICTED_ROW, walkForward } from "../../examples/market-forecast/dags/market/models/walk-forward.js";
import { toTable } from "../../examples/market-forecast/dags/market/prices/bars.js";
import { hasReference, REFERENCE, readAll } from "./support.js";

test.skipIf(!hasReference)("the indicators equal TA-Lib's within 1e-8 (needs the reference files)", async () => {
  const [{ bars }] = await readAll(join(REFERENCE, "talib/input.csv"));
  const indicators = indicatorsOf(toTable(bars).columns);
  const lines = readFileSync(join(REFERENCE, "talib/expected.csv"), "utf8").trim().split("\n");
  const [names, ...rows] = lines.map((line) => line.split(",").slice(1));
  expect(names).toEqual(Object.keys(indicators));
  const wrong = rows.flatMap((cells, row) =>
    cells.flatMap((cell, column) => {
      const ours = indicators[names[column]][row];
      const agrees = cell ? Math.abs(ours - cell) <= 1e-8 * Math.max(1, Math.abs(cell)) : Number.isNaN(ours);
      return agrees ? [] : `${names[column]}[${row}] is ${ours}, not ${cell}`;
    }),
  );
  expect(wrong).toEqual([]);
});

test("on a steady climb the indicators have the values that their definitions give", () => {
  const climb = randomBars(100).map(({ date }, day) => {
    const close = 101 + day;
    return { date, open: close, high: close + 1, low: close - 1, close, volume: 10 };
  });
  const indicators = indicatorsOf(toTable(climb).columns);
  const deviation = Math.sqrt((20 ** 2 - 1) / 12);
  const expected = {
    sma20: 190.5,
    ema12: 194.5,
    rsi14: 100,
    macd: 7,
    macd_signal: 7,
    macd_hist: 0,
    atr14: 2,
    adx14: 100,
    bb_upper: 190.5 + 2 * deviation,
    bb_middle: 190.5,
    bb_lower: 190.5 - 2 * deviation,
    stoch_k: 1400 / 15,
    stoch_d: 1400 / 15,
    willr14: -100 / 15,
    obv: 1000,
    roc10: 1000 / 190,
    cci20: 9.5 / (0.015 * 5),
    mfi14: 100,
  };
  for (const [name, column] of Object.entries(indicators)) expect(column.at(-1), name).toBeCloseTo(expected[name], 8);
});

const flat = (bar) => ({ ...bar, open: 0.1, high: 0.1, low: 0.1, close: 0.1 });
test.each([
  ["flat prices", flat],
  ["a flat spell without volume", (bar, row) => (row > 200 && row < 400 ? { ...flat(bar), volume: 0 } : bar)],
  ["no volume", (bar) => ({ ...bar, volume: 0 })],
])("%s: no NaN in a feature, a model or a forecast", (_, change) => {
  const table = buildFeatures(toTable(randomBars(500).map(change)));
  expect(FEATURE_NAMES.filter((name) => !table.columns[name].slice(WARM_UP).every(Number.isFinite))).toEqual([]);
  for (const candidate of CANDIDATES) {
    const { predictions, model } = walkForward(table, candidate);
    expect(predictions.slice(FIRST_PREDICTED_ROW).every(Number.isFinite)).toBe(true);
    // JSON writes NaN and infinities as null.
    expect(JSON.stringify(model)).not.toContain("null");
  }
  expect(JSON.stringify(forecastFrom(table, {}))).not.toContain("null");
});

test("a move across a long hole in the data is no outcome", () => {
  const { columns } = buildFeatures(toTable(randomBars(200).toSpliced(100, 30)));
  const unknown = (column) => [...column.keys()].filter((row) => Number.isNaN(column[row]));
  expect(unknown(columns.next_up)).toEqual([99, 169]);
  expect(unknown(columns.next_volatility)).toEqual([95, 96, 97, 98, 99, 165, 166, 167, 168, 169]);
});

test("changing, adding or removing later bars changes no earlier feature or prediction", () => {
  const bars = randomBars(640);
  const everythingFrom = (history) => {
    const table = buildFeatures(toTable(history));
    const known = Object.entries(table.columns).filter(([name]) => !name.startsWith("next_"));
    return [...known.map(([, column]) => column), ...CANDIDATES.map((one) => walkForward(table, one).predictions)];
  };
  const before = everythingFrom(bars);
  // A leak would show first just after a model is fitted, so those rows get extra tries.
  const afterFits = [FIRST_PREDICTED_ROW, FIRST_PREDICTED_ROW + 252].map((row) =>
    fc.integer({ min: row + 1, max: row + 5 }),
  );
  const firstChanged = fc.oneof(fc.integer({ min: 1, max: 639 }), ...afterFits);
  fc.assert(
    fc.property(firstChanged, fc.integer({ min: 600, max: 700 }), fc.integer({ min: 2 }), (row, length, seed) => {
      const after = everythingFrom([...bars.slice(0, row), ...randomBars(Math.max(length, row + 1), seed).slice(row)]);
      const earlier = (columns) => columns.map((column) => column.slice(0, row).join());
      expect(earlier(after)).toEqual(earlier(before));
      expect(after.at(-1).join()).not.toBe(before.at(-1).join());
    }),
    { seed: 7, numRuns: 20 },
  );
});

import { join } from "node:path";
import { expect, test } from "vitest";
import { randomBars } from "../../bench/market/synthetic.js";
import { byDate, PRICES } from "../../examples/market-forecast/dags/market/prices/bars.js";
import { cleanBars } from "../../examples/market-forecast/dags/market/prices/clean.js";
import { adjustSplits } from "../../examples/market-forecast/dags/market/prices/rescale.js";
import { hasReference, REFERENCE, readAll } from "./support.js";

const BARS = randomBars(600);

function clean(bars, invalidRows = 0) {
  const result = cleanBars(bars, { invalidRows, historyRewritten: 0 });
  return { bars: result.bars, found: Object.fromEntries(Object.entries(result.quality).filter(([, count]) => count)) };
}

function scaled(from, to, factor, volumeFactor = 1) {
  return BARS.map((bar, row) => {
    if (row < from || row >= to) return bar;
    const prices = Object.fromEntries(PRICES.map((price) => [price, bar[price] * factor]));
    return { ...bar, ...prices, volume: bar.volume * volumeFactor };
  });
}

test.each([
  ["nothing", BARS, {}],
  ["newest first", BARS.toReversed(), {}],
  ["a bar out of place", [...BARS.slice(1), BARS[0]], { outOfOrder: 1 }],
  ["a corrected bar", BARS.toSpliced(9, 0, { ...BARS[9], close: 1 }), { duplicates: 1 }],
  ["a stretch in pence", scaled(100, 110, 100), { unitErrors: 10 }],
  ["a last bar in pounds", scaled(599, 600, 0.01), { unitErrors: 1 }],
  ["a change of unit", scaled(0, 400, 100), { unitErrors: 400 }],
  ["one price in pence", BARS.with(50, { ...BARS[50], close: BARS[50].close * 100 }), { unitErrors: 1 }],
  ["a 2:1 split", scaled(0, 300, 2, 1 / 2), { splits: 1 }],
  ["a 3:2 split", scaled(0, 300, 1.5, 1 / 1.5), { splits: 1 }],
  ["a 1:10 reverse split", scaled(0, 300, 0.1, 10), { splits: 1 }],
])("undoes %s, and counts it", (_, damaged, found) => {
  const result = clean(damaged);
  expect(result.found).toEqual(found);
  expect(result.bars.map((bar) => bar.date)).toEqual(BARS.map((bar) => bar.date));
  for (const field of [...PRICES, "volume"]) {
    expect(Math.max(...result.bars.map((bar, row) => Math.abs(bar[field] / BARS[row][field] - 1)))).toBeLessThan(1e-12);
  }
});

test("drops a spike, mends an impossible range, and counts gaps and missing volume", () => {
  const damaged = scaled(200, 201, 7.3)
    .with(20, { ...BARS[20], high: BARS[20].low, low: BARS[20].high })
    .with(30, { ...BARS[30], volume: -1 })
    .toSpliced(400, 10);
  const { bars, found } = clean(damaged);
  expect(found).toEqual({ spikes: 1, impossibleBars: 1, gaps: 1, missingVolume: 1 });
  expect(bars[20]).toEqual(BARS[20]);
  expect(bars).toHaveLength(589);
});

test("a halving on a rush of volume is a crash, not a split", () => {
  const crashed = scaled(0, 300, 2).with(300, { ...BARS[300], volume: 2e7 });
  expect(clean(crashed)).toEqual({ bars: crashed, found: { largeMoves: 1 } });
});

test.each([
  ["too short, with 449 usable bars", BARS.slice(0, 449), 0],
  ["200 of its 800 rows are unreadable", BARS, 200],
  ["several different bars a day", [...BARS, ...randomBars(600, 2)], 0],
  ["typically 7 days apart", randomBars(3500).filter((_, day) => day % 7 === 0), 0],
])("refuses a history: %s", (message, bars, invalidRows) => {
  expect(() => clean(bars, invalidRows)).toThrow(message);
});

test.skipIf(!hasReference)(
  "finds a real split, and not Apple's halving in 2000 (needs the reference files)",
  async () => {
    const splitsIn = async (name) => adjustSplits((await readAll(join(REFERENCE, "files", name)))[0].bars.sort(byDate));
    expect(await splitsIn("yfinance-4063t-bad-split.csv")).toBe(1);
    expect(await splitsIn("stooq-aapl.csv")).toBe(0);
    expect(await splitsIn("investing-btc.csv")).toBe(0);
  },
);

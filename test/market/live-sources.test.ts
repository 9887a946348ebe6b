// Against a loopback server that answers in the services' documented shapes, never the services themselves.
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { randomBars } from "../../bench/market/synthetic.js";
import { DataError } from "../../examples/market-forecast/dags/market/prices/bars.js";
import { downloadFromBinance } from "../../examples/market-forecast/dags/market/sources/binance.js";
import { updateCache } from "../../examples/market-forecast/dags/market/sources/cache.js";
import { downloadFromYahoo } from "../../examples/market-forecast/dags/market/sources/yahoo.js";
import { tempFolder } from "../support/folders.js";
import { marketServer } from "./support.js";

const BARS = randomBars(2100);
const timeOf = (row, hours = 0) => Date.parse(BARS[row].date) + hours * 3_600_000;

async function client(source, bars = BARS) {
  const market = await marketServer({ "^A": bars });
  const path = join(tempFolder(), "cache.parquet");
  const request = { baseUrl: market.url, symbol: "^A", now: Date.now(), signal: new AbortController().signal };
  const asked = (name) => market.received.map(({ url }) => Number(new URL(url, market.url).searchParams.get(name)));
  return { market, asked, update: (changes = {}) => updateCache(path, source, { ...request, ...changes }) };
}

describe.each([
  ["Yahoo", downloadFromYahoo, "period1", timeOf(94) / 1000],
  ["Binance", downloadFromBinance, "startTime", timeOf(95)],
])("%s", (_, source, parameter, resumeAt) => {
  test("asks only for what is new, and for everything once a split has rewritten history", async () => {
    const { market, update, asked } = await client(source, BARS.slice(0, 100));
    await update();
    market.bars["^A"] = BARS.slice(0, 110);
    expect(await update()).toMatchObject({ bars: BARS.slice(0, 110), invalidDates: [], isRewritten: false });
    expect(asked(parameter)).toEqual([0, resumeAt]);

    market.bars["^A"] = BARS.slice(0, 120).map((bar) => ({ ...bar, close: bar.close / 4 }));
    expect(await update()).toMatchObject({ bars: market.bars["^A"], invalidDates: [], isRewritten: true });
  });

  test.each([
    [[429, "Too Many Requests"], "429", false],
    [[418, "", { "retry-after": "0" }], "418", false],
    [[502, "<html>Bad gateway</html>"], "502", false],
    [[200, "<html>Will be right back</html>"], "not JSON", false],
    [[200, { surprise: true }], "sent no", false],
    ["hang up", "did not answer", false],
    [[451, ""], "451", true],
    [[418, "", { "retry-after": "86400" }], "next 86400 seconds", true],
  ])("the fault %j says %j; final: %s", async (fault, message, isFinal) => {
    const { market, update } = await client(source);
    market.faults.push(fault);
    const error = await update().catch((thrown) => thrown);
    expect(error.message).toContain(message);
    expect(error instanceof DataError).toBe(isFinal);
  });

  test("an unknown symbol is final, in the service's words", async () => {
    const error = await (await client(source)).update({ symbol: "NOPE" }).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(DataError);
    expect(error.message).toMatch(/may be delisted|Invalid symbol/);
  });
});

test("Retry-After is waited out before the try fails", async () => {
  const { market, update } = await client(downloadFromBinance);
  market.faults.push([429, "", { "retry-after": "1" }]);
  const start = performance.now();
  await expect(update()).rejects.toThrow("429");
  expect(performance.now() - start).toBeGreaterThan(990);
});

test("Binance is paged, and today's bar is dropped", async () => {
  const { update, asked } = await client(downloadFromBinance);
  expect((await update({ now: timeOf(2099, 12) })).bars).toEqual(BARS.slice(0, -1));
  expect(asked("startTime")).toEqual([0, timeOf(999) + 1, timeOf(1999) + 1]);
});

test("Yahoo's nulls are counted, and its last bar is dropped until the session ends", async () => {
  const { market, update } = await client(downloadFromYahoo, BARS.slice(0, 20).with(3, { date: BARS[3].date }));
  market.meta = { currentTradingPeriod: { regular: { start: timeOf(19, -1) / 1000, end: timeOf(19, 5) / 1000 } } };
  const during = await update({ now: timeOf(19, 4) });
  expect(during).toMatchObject({ bars: BARS.slice(0, 19).toSpliced(3, 1), invalidDates: [BARS[3].date] });
  expect((await update({ now: timeOf(19, 6) })).bars.at(-1)).toEqual(BARS[19]);
});

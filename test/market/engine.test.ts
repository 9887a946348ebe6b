// The example as it is served: parsed from its folder, and run in real runners.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import config from "../../examples/market-forecast/millrace.config.js";
import { testEngine } from "../support/engine.js";
import { tempFolder } from "../support/folders.js";
import { httpServer } from "../support/http.js";
import { smtpServer } from "../support/smtp.js";
import { EXAMPLE, marketServer, rowsOf } from "./support.js";

async function serve(env = {}, settings = {}) {
  const data = tempFolder();
  const engine = await testEngine({
    env: { MILLRACE_VAR_MARKET_DATA_FOLDER: data, ...env },
    settings: { dagsFolder: join(EXAMPLE, "dags"), ...settings },
  });
  return { engine, data };
}

test("the sample needs no set-up, not even the pool, and its scores are honest", async () => {
  const { engine, data } = await serve();
  const run = await engine.run("market_forecast");

  expect(run.state).toBe("success");
  expect(await run.value("fetch")).toMatchObject([
    { symbol: "SP500", rows: 5105, firstDate: "2000-01-03", lastDate: "2020-04-17", lastClose: 2874.560059 },
  ]);
  const { summary, report } = await run.value("report");
  expect(summary[0]).toBe("SP500 closed at 2,874.56 on 2020-04-17.");
  expect(report.startsWith(data)).toBe(true);
  expect(readFileSync(report, "utf8").match(/<svg/g)).toHaveLength(4);
  const [direction, volatility] = (await run.value("symbol.predict", 0)).decisions;
  // Much better than this would mean that the future had leaked in.
  for (const { score } of direction.scores) expect(score.comparisons[0].modelLoss).toBeGreaterThan(0.45);
  expect(direction.versionId).toBeNull();
  expect(volatility.versionId).toMatch(/^ridge-2020-04-17/);
});

test("a daily run starts retraining", async () => {
  const { engine, data } = await serve();
  await engine.run("market_daily", { logicalDate: Date.parse("2003-06-03") });
  const retraining = await engine.until(async () => (await engine.runs("market_retrain"))[0]);

  expect((await engine.ended(retraining)).state).toBe("success");
  expect(rowsOf(data, "decisions").map(({ date }) => date)).toEqual(["2003-06-02", "2003-06-02"]);
});

test("a dead source is retried, and then sends one e-mail that names each symbol", async () => {
  const [market, smtp] = await Promise.all([marketServer({}), smtpServer()]);
  market.faults = Array(10).fill([503, "Service Unavailable"]);
  const env = {
    MARKET_RETRY_DELAY: "1ms",
    MILLRACE_VAR_MARKET_BINANCE_URL: market.url,
    MILLRACE_VAR_MARKET_ALERT_TO: "analyst@example.com",
    MILLRACE_CONN_SMTP_DEFAULT: smtp.uri,
  };
  const { engine } = await serve(env, config);
  const run = await engine.run("market_forecast", { params: { source: "binance", symbols: ["BTCUSDT", "ETHUSDT"] } });
  await engine.callbacks();

  expect(run.state).toBe("failed");
  expect(market.received).toHaveLength(10);
  expect(smtp.received).toHaveLength(1);
  expect(smtp.received[0].recipients).toEqual(["analyst@example.com"]);
  expect(smtp.received[0].text).toMatch(/BTCUSDT: .* answered 503[\s\S]*ETHUSDT: .* answered 503/);
});

test("the pool lets two downloads run at once, and the third waits for one to end", async () => {
  const held = [];
  const market = await httpServer((_, response) => held.push(response));
  const { engine } = await serve({ MILLRACE_VAR_MARKET_BINANCE_URL: market.url }, config);
  const run = await engine.trigger("market_forecast", { params: { source: "binance", symbols: ["A", "B", "C"] } });
  await market.next();
  await market.next();
  const downloads = (await engine.when(run, () => true)).instances.filter(({ taskId }) => taskId === "download");
  expect(downloads.map(({ state }) => state).sort()).toEqual(["running", "running", "scheduled"]);

  held[0].writeHead(400).end();
  await market.next();
  expect(market.received).toHaveLength(3);
});

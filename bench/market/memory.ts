// Runs a market DAG on the real engine over more and more symbols of 20 years each, and prints the peak memory.
// Usage: npx tsx bench/market/memory.ts [market_forecast|market_daily] [symbols...], after a build.
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { openEngine } from "../../test/support/live-engine.js";
import { csvOf, randomBars } from "./synthetic.js";

const BARS = 20 * 252;
const [dagId = "market_forecast", ...sizes] = process.argv.slice(2);

function megabytesOfChildren(): number[] {
  const processes = execFileSync("ps", ["-A", "-o", "ppid=,rss="], { encoding: "utf8" }).trim().split("\n");
  const numbers = processes.map((line) => line.trim().split(/\s+/).map(Number));
  return numbers.filter(([parent]) => parent === process.pid).map(([, kilobytes = 0]) => kilobytes / 1024);
}

async function measure(symbols: number, folder: string): Promise<void> {
  const path = join(folder, "prices");
  mkdirSync(path);
  for (let seed = 0; seed < symbols; seed++) writeFileSync(join(path, `S${seed}.csv`), csvOf(randomBars(BARS, seed)));
  const engine = await openEngine({
    folder,
    env: { MILLRACE_VAR_MARKET_DATA_FOLDER: join(folder, "data") },
    settings: { dagsFolder: join(import.meta.dirname, "../../examples/market-forecast/dags") },
  });
  const peak = { totalMb: 0, serverMb: 0, largestRunnerMb: 0 };
  const sampler = setInterval(() => {
    const [server, runners] = [process.memoryUsage.rss() / 2 ** 20, megabytesOfChildren()];
    peak.totalMb = Math.max(peak.totalMb, Math.round(runners.reduce((sum, runner) => sum + runner, server)));
    peak.serverMb = Math.max(peak.serverMb, Math.round(server));
    peak.largestRunnerMb = Math.max(peak.largestRunnerMb, ...runners.map(Math.round));
  }, 500);
  try {
    const start = performance.now();
    const reference = await engine.trigger(dagId, { params: { source: "file", path } });
    // Reading the whole run after every commit would be measured too.
    await engine.until(
      async () =>
        (
          await engine.platform.database.queries
            .selectFrom("runs")
            .select("ended_at")
            .where("dag_id", "=", dagId)
            .executeTakeFirst()
        )?.ended_at,
    );
    const run = await engine.ended(reference);
    const forecasts = run.instances.filter(
      ({ taskId, state }) => taskId === "symbol.predict" && state === "success",
    ).length;
    const seconds = Math.round((performance.now() - start) / 1000);
    console.log(JSON.stringify({ workload: dagId, symbols, state: run.state, forecasts, seconds, ...peak }));
    if (forecasts !== symbols) process.exitCode = 1;
  } finally {
    clearInterval(sampler);
    await engine.stop();
  }
}

for (const symbols of sizes.length > 0 ? sizes.map(Number) : [50, 500]) {
  const folder = mkdtempSync(join(tmpdir(), "market-bench-"));
  await measure(symbols, folder).finally(() => rmSync(folder, { recursive: true }));
}

// The example's trees beside XGBoost, and its indicators beside TA-Lib, on the same data and in CPU time.
// Usage: npx tsx bench/market/compare.ts [trees|indicators], with bench/requirements.txt installed in .venv.
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as averages from "../../examples/market-forecast/dags/market/analysis/averages.js";
import * as oscillators from "../../examples/market-forecast/dags/market/analysis/oscillators.js";
import { mean } from "../../examples/market-forecast/dags/market/analysis/statistics.js";
import type { Dataset, Objective } from "../../examples/market-forecast/dags/market/models/dataset.js";
import { fitTrees, predictTrees } from "../../examples/market-forecast/dags/market/models/trees.js";
import { toTable } from "../../examples/market-forecast/dags/market/prices/bars.js";
import { normals, randomBars } from "./synthetic.js";

const [ROWS, TEST_ROWS, WIDTH, BARS] = [200_000, 50_000, 30, 1_000_000];
const TREES = { trees: 100, depth: 6, learningRate: 0.1, bins: 256, penalty: 1, minLeafWeight: 1 };
const REPEAT = Number(process.env.REPEAT ?? 3);
const folder = mkdtempSync(join(tmpdir(), "market-bench-"));

function askPeer(request: object, arrays: Record<string, Float64Array>): Record<string, number> {
  for (const [name, values] of Object.entries(arrays)) writeFileSync(join(folder, name), values);
  const python = join(import.meta.dirname, "../../.venv/bin/python");
  const args = [join(import.meta.dirname, "peers.py"), folder, JSON.stringify(request)];
  const env = { ...process.env, OMP_NUM_THREADS: "1", OPENBLAS_NUM_THREADS: "1" };
  return JSON.parse(execFileSync(python, args, { encoding: "utf8", env }));
}

function peerArray(name: string): Float64Array {
  return new Float64Array(new Uint8Array(readFileSync(join(folder, name))).buffer);
}

function timed<T>(work: () => T): { seconds: number; result: T } {
  const start = process.cpuUsage();
  const result = work();
  const { user, system } = process.cpuUsage(start);
  return { seconds: (user + system) / 1e6, result };
}

function print(line: Record<string, string | number>, isWithinGoal = true): void {
  console.log(JSON.stringify(line, (_, value) => (typeof value === "number" ? Number(value.toPrecision(4)) : value)));
  if (!isWithinGoal) process.exitCode = 1;
}

function dataset(objective: Objective): Dataset {
  const normal = normals(1);
  const features = Float64Array.from({ length: (ROWS + TEST_ROWS) * WIDTH }, normal);
  const labels = new Float64Array(ROWS + TEST_ROWS).map((_, row) => {
    const [a = 0, b = 0, c = 0, d = 0, e = 0, f = 0] = features.subarray(row * WIDTH);
    const signal = Math.sin(2 * a) + b * (c + 0.5) + Math.abs(d) - 0.8 + 0.5 * e + (f > 0.5 ? 0.7 : 0) + normal();
    return objective === "logistic" ? Number(signal > 0) : signal;
  });
  return { features, width: WIDTH, labels };
}

function compareTrees(objective: Objective): void {
  const { features, labels } = dataset(objective);
  const training = { features: features.subarray(0, ROWS * WIDTH), width: WIDTH, labels: labels.subarray(0, ROWS) };
  const rounds = Array.from({ length: REPEAT }, () => ({
    ours: timed(() => fitTrees(training, objective, TREES)),
    theirs: askPeer({ job: "trees", objective, rows: ROWS, options: TREES }, { features, labels }).seconds as number,
  }));
  const model = (rounds[0] as (typeof rounds)[number]).ours.result;
  const heldOutLoss = (predictionAt: (row: number) => number): number =>
    mean(
      labels.subarray(ROWS).map((label, row) => {
        const miss = Math.abs(predictionAt(row) - label);
        return objective === "logistic" ? -Math.log(1 - miss) : miss ** 2;
      }),
    );
  const peerPredictions = peerArray("predictions");
  const loss = heldOutLoss((row) => predictTrees(model, features.subarray((ROWS + row) * WIDTH)));
  const xgboostLoss = heldOutLoss((row) => peerPredictions[row] as number);
  const seconds = Math.min(...rounds.map((round) => round.ours.seconds));
  const xgboostSeconds = Math.min(...rounds.map((round) => round.theirs));
  const [timeRatio, lossRatio] = [seconds / xgboostSeconds, loss / xgboostLoss];
  print(
    { workload: `trees, ${objective}`, seconds, xgboostSeconds, timeRatio, loss, xgboostLoss, lossRatio },
    timeRatio <= 1.5 && lossRatio <= 1.01,
  );
}

function compareIndicators(): void {
  const prices = toTable(randomBars(BARS)).columns;
  const calls: Record<string, () => Float64Array> = {
    sma: () => averages.sma(prices.close, 20),
    ema: () => averages.ema(prices.close, 12),
    rsi: () => oscillators.rsi(prices.close, 14),
    macd: () => averages.macd(prices.close, 12, 26, 9).line,
    bollinger: () => averages.bollinger(prices.close, 20, 2).upper,
    atr: () => oscillators.atr(prices, 14),
    adx: () => oscillators.adx(prices, 14),
    stochastic: () => oscillators.stochastic(prices, 14, 3).k,
    obv: () => oscillators.obv(prices),
    roc: () => oscillators.roc(prices.close, 10),
    cci: () => oscillators.cci(prices, 20),
    mfi: () => oscillators.mfi(prices, 14),
    williamsR: () => oscillators.williamsR(prices, 14),
  };
  const repeat = 3 * REPEAT;
  const peer = askPeer({ job: "indicators", repeat }, prices);
  const total = { ms: 0, talibMs: 0 };
  for (const [name, call] of Object.entries(calls)) {
    const ms = 1000 * Math.min(...Array.from({ length: repeat }, () => timed(call).seconds));
    const talibMs = 1000 * (peer[name] as number);
    const expected = peerArray(name);
    const errors = call().map(
      (value, row) => Math.abs(value - (expected[row] as number)) / Math.max(1, Math.abs(value)),
    );
    const worstError = errors.reduce((worst, error) => Math.max(worst, error || 0), 0);
    print({ workload: name, ms, talibMs, timeRatio: ms / talibMs, worstError });
    total.ms += ms;
    total.talibMs += talibMs;
  }
  print({ workload: "all indicators", ...total, timeRatio: total.ms / total.talibMs }, total.ms <= 2 * total.talibMs);
}

try {
  if (process.argv[2] !== "trees") compareIndicators();
  if (process.argv[2] !== "indicators")
    for (const objective of ["squared", "logistic"] as const) compareTrees(objective);
} finally {
  rmSync(folder, { recursive: true });
}

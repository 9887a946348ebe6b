// The time of each list and page with 10,000 task instances stored, and with a million.
// Build first, then: npx tsx bench/routes.ts [--burst] [instances]
// History is 20 DAGs of 20 tasks, each run hourly. With --burst, all of it happened in the last day.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { createApp } from "../src/api/app.js";
import { issueToken } from "../src/services/access/tokens.js";
import { ensureAdmin } from "../src/services/access/users.js";
import { HOUR_MS } from "../src/store/tallies.js";
import { openEngine } from "../test/support/live-engine.js";
import { HISTORY_FILES, writeHistory } from "./support/history.js";

const { values, positionals } = parseArgs({ options: { burst: { type: "boolean" } }, allowPositionals: true });
const ROUNDS = 25;
const MANY = Number(positionals[0] ?? 1_000_000);
const NOW = Date.now();

const iso = (instant: number): string => new Date(instant).toISOString();
const day = iso((Math.floor(NOW / HOUR_MS) - 24) * HOUR_MS);
const [everyRun, dagRuns, own] = ["/api/v2/dags/~/dagRuns", "/api/v2/dags/dag_7/dagRuns", "/api/millrace/dags/dag_7"];
// Pages are small enough to be as full with little history as with much.
const PATHS = [
  "/api/millrace/overview",
  "/api/millrace/attention",
  "/api/millrace/components",
  "/api/millrace/dags",
  "/api/v2/dags?last_dag_run_state=failed",
  "/api/v2/dags/dag_7/details",
  "/api/v2/dagStats",
  "/api/v2/pools",
  "/metrics",
  `${own}/grid`,
  `${own}/graph`,
  `${own}/durations?task_id=task_3`,
  `${own}/calendar?from=${day}&to=${iso(NOW)}`,
  `${own}/runs/run_3`,
  `${own}/runs/run_3/tasks/task_3`,
  `${own}/runs/run_3/tasks/task_3/log`,
  ...[
    "",
    "order_by=-id",
    "order_by=-start_date",
    "order_by=-end_date",
    "order_by=-logical_date",
    "order_by=-run_after",
    "order_by=-date",
    "state=running",
    "state=failed&order_by=-id",
    "state=failed&order_by=-start_date",
    `state=failed&active_since=${day}&order_by=-id`,
  ].map((query) => `${everyRun}?limit=25&${query}`),
  ...["", "order_by=-date", "order_by=-logical_date", "order_by=-start_date", "order_by=-run_after"].map(
    (query) => `${dagRuns}?limit=20&${query}`,
  ),
  ...[
    "",
    "order_by=-id",
    "order_by=-start_date",
    "state=running",
    "state=skipped",
    "order_by=-run_after",
    "task_display_name_pattern=task_1&order_by=-id",
    "state=failed&order_by=-id",
    "dag_id_pattern=dag_1&order_by=-id",
    "dag_id_pattern=dag_1&order_by=-start_date",
    "pool=default_pool",
    "pool=default_pool&state=running",
    `state=success&active_since=${day}&order_by=-id`,
  ].map((query) => `${everyRun}/~/taskInstances?limit=25&${query}`),
  `${dagRuns}/~/taskInstances?order_by=-id`,
  `${dagRuns}/~/taskInstances?order_by=-id&task_id=task_3&limit=20`,
  `${dagRuns}/run_3/taskInstances`,
  `${everyRun}/~/taskInstances/~/xcomEntries?order_by=-id`,
  `${everyRun}/~/taskInstances/~/xcomEntries?order_by=-id&dag_display_name_pattern=dag_1`,
  `${everyRun}/~/hitlDetails?response_received=false`,
  `${everyRun}/~/hitlDetails?response_received=true&order_by=-id`,
  "/api/v2/eventLogs?order_by=-when&limit=20",
];
/** These read all that they might match. */
const SCANS = [`${everyRun}?run_id_pattern=run_1&limit=25`, `${everyRun}?order_by=-duration&limit=25`];

async function install(instances: number) {
  const folder = mkdtempSync(join(tmpdir(), "millrace-bench-"));
  const engine = await openEngine({ folder, files: HISTORY_FILES, settings: { parallelism: 2 } });
  await writeHistory(engine, instances, { now: NOW, burst: values.burst });
  await ensureAdmin(engine.platform);
  const { token } = await issueToken(engine.platform.database, { username: "admin", kind: "api" });
  const answer = createApp(engine.platform);
  async function time(path: string): Promise<number> {
    const began = performance.now();
    const response = await answer(
      new Request(`http://localhost${path}`, { headers: { authorization: `Bearer ${token}` } }),
      {},
    );
    const text = await response.text();
    if (!response.ok) throw new Error(`${path}: ${text}`);
    return performance.now() - began;
  }
  return { time, remove: () => engine.stop().then(() => rmSync(folder, { recursive: true })) };
}

const [small, large] = [await install(10_000), await install(MANY)];
try {
  console.log(`Best of ${ROUNDS} in ms, with 10000 and ${MANY} task instances, and their ratio`);
  for (const path of [...PATHS, ...SCANS]) {
    let [few, many] = [Number.POSITIVE_INFINITY, Number.POSITIVE_INFINITY];
    for (let round = 0; round < (SCANS.includes(path) ? 3 : ROUNDS); round++) {
      few = Math.min(few, await small.time(path));
      many = Math.min(many, await large.time(path));
    }
    const figures = [few, many, many / few].map((figure) => figure.toFixed(2).padStart(8));
    console.log(figures.join(""), many > 2 * few ? "!" : " ", path);
  }
} finally {
  await Promise.all([small.remove(), large.remove()]);
}

// The time of each list and page with 10,000 task instances stored, and with a million.
// Build first, then: npx tsx bench/routes.ts [--burst] [instances]
// History is 20 DAGs of 20 tasks, each run hourly. With --burst, all of it happened in the last day.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { createApp } from "../src/api/app.js";
import { Changes } from "../src/model/changes.js";
import type { InstanceRecord } from "../src/model/records.js";
import { issueToken } from "../src/services/access/tokens.js";
import { ensureAdmin } from "../src/services/access/users.js";
import { insertAudit } from "../src/store/audit.js";
import { writeChanges } from "../src/store/commit.js";
import { HOUR_MS, keepingTallies } from "../src/store/tallies.js";
import { openEngine } from "../test/support/live-engine.js";

const { values, positionals } = parseArgs({ options: { burst: { type: "boolean" } }, allowPositionals: true });
const [DAGS, TASKS, ROUNDS, FAILING_EVERY] = [20, 20, 25, 13];
const MANY = Number(positionals[0] ?? 1_000_000);
const NOW = Date.now();
const FILE = `import { dag } from "millrace";
  ${Array.from({ length: DAGS }, (_, index) => `export const dag${index} = declare("dag_${index}");`).join("\n")}
  function declare(id: string) {
    return dag(id, {}, (d) => { for (let task = 0; task < ${TASKS}; task++) d.task("task_" + task, () => task); });
  }`;

type Engine = Awaited<ReturnType<typeof openEngine>>;

/** Runs each DAG for real, then writes copies of those runs as the scheduler would have. */
async function writeHistory(engine: Engine, instances: number): Promise<void> {
  const { database, cipher } = engine.platform;
  const models = await Promise.all(Array.from({ length: DAGS }, (_, index) => engine.run(`dag_${index}`)));
  const rounds = instances / TASKS / DAGS - 1;
  const spacing = values.burst ? Math.floor((23 * HOUR_MS) / rounds) : HOUR_MS;
  await engine.submit("prune", { before: Date.now() + 1 });
  for (let round = 0, key = DAGS; round <= rounds; round++) {
    const changes = new Changes();
    const at = NOW - 60_000 - (rounds - round) * spacing;
    const times = { startedAt: at, endedAt: at + 5000 };
    for (const [place, model] of models.entries()) {
      const fails = (rounds - round + place) % FAILING_EVERY === 0;
      const dates = { logicalDate: at, runAfter: at, queuedAt: at, ...times };
      changes.runs.add({
        ...model,
        ...dates,
        key: ++key,
        runId: `run_${rounds - round}`,
        state: fails ? "failed" : "success",
      });
      for (const [index, instance] of model.instances.entries()) {
        const failure: Partial<InstanceRecord> = { state: "failed", error: { name: "Error", message: "It broke" } };
        const copy = { ...instance, ...times, runKey: key, ...(fails && index === 0 && failure) };
        changes.instances.add(copy);
        changes.values.push({ instance: copy, key: "return_value", value: { encoding: "json", text: "1" }, at });
      }
    }
    await database.transaction(async (session) => {
      await keepingTallies(session, changes, () => writeChanges(session, cipher, changes));
      await insertAudit(session, [{ at, event: "patch_dag", owner: "admin", dagId: `dag_${round % DAGS}` }]);
    });
  }
}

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
    `state=success&active_since=${day}&order_by=-id`,
  ].map((query) => `${everyRun}/~/taskInstances?limit=25&${query}`),
  `${dagRuns}/~/taskInstances?order_by=-id`,
  `${dagRuns}/~/taskInstances?order_by=-id&task_id=task_3&limit=20`,
  `${dagRuns}/run_3/taskInstances`,
  `${everyRun}/~/taskInstances/~/xcomEntries?order_by=-id`,
  `${everyRun}/~/hitlDetails?response_received=false`,
  "/api/v2/eventLogs?order_by=-when&limit=20",
];
/** These read all that they might match. */
const SCANS = [
  `${everyRun}?run_id_pattern=run_1&limit=25`,
  `${everyRun}?order_by=-duration&limit=25`,
  `${everyRun}/~/taskInstances?pool=default_pool&limit=25`,
];

async function install(instances: number) {
  const folder = mkdtempSync(join(tmpdir(), "millrace-bench-"));
  const engine = await openEngine({ folder, files: { "all.ts": FILE }, settings: { parallelism: 2 } });
  await writeHistory(engine, instances);
  await ensureAdmin(engine.platform);
  const { token } = await issueToken(engine.platform.database, { username: "admin", kind: "api" });
  const app = createApp(engine.platform);
  async function time(path: string): Promise<number> {
    const began = performance.now();
    const response = await app.request(path, { headers: { authorization: `Bearer ${token}` } });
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

import { rmSync } from "node:fs";
import { expect, test } from "vitest";
import { until } from "../faults/processes.js";
import { abusedProject, dagFile } from "./support.js";

const HOUR_MS = 3_600_000;

/** Preloaded into the server alone. Its clock is an hour behind while a file exists. */
const CLOCK = `
import { existsSync } from "node:fs";
const real = Date.now;
Date.now = () => real() - (existsSync("set-back") ? ${HOUR_MS} : 0);`;

const DAGS = dagFile(`
export const ticks = dag("ticks", { schedule: { every: "1s" } }, (d) => d.task("tick"));
export const single = dag("single", { maxActiveRuns: 1 }, (d) => d.task("hold", () => waitFor("set-back")));

const once = (name) => {
  if (!fs.existsSync("set-back")) throw new Error(name + " fails until the clock is set back.");
};
export const waits = dag("waits", {}, (d) => {
  d.task("retried", { retries: 1000, retryDelay: "1s" }, () => once("The task"));
  d.sensor("sensed", { every: "1s", giveUpAfter: "10m" }, () => fs.existsSync("set-back"));
  d.task("told", { onSuccess: () => (once("The callback"), note("callbacks", "told")) }, () => {});
});`);

test("a clock that is set back holds up no wait or queued run, and repeats no tick", async () => {
  const project = abusedProject({ "dags/dags.js": DAGS, "clock.mjs": CLOCK });
  const launch = { nodeFlags: ["--import=./clock.mjs"] };
  const server = await project.start(launch);
  await project.loaded("ticks", "single", "waits");
  const runsOf = async (dag_id: string) => {
    const input = { params: { dag_id }, query: { limit: 1000 } };
    return (await project.api.call("GET /api/v2/dags/{dag_id}/dagRuns", input)).dag_runs;
  };
  for (const id of ["running", "queued"]) await project.trigger("single", id);
  await project.trigger("waits", "one");
  await until("a tick", async () => (await runsOf("ticks")).length > 0);
  await until("the callback to fail", () => server.output.includes("will be tried again"));
  await until("both tasks to wait", async () => {
    const states = (await project.instances("waits", "one")).map(({ state }) => state);
    return states.includes("up_for_retry") && states.includes("up_for_reschedule");
  });
  const wrongPassword = () => project.signIn("admin", "wrong").catch(({ status }) => status);
  await until("sign-in to be throttled", async () => (await wrongPassword()) === 429);

  project.write({ "set-back": "" });
  for (const [dagId, runId] of [
    ["waits", "one"],
    ["single", "running"],
    ["single", "queued"],
  ]) {
    const run = await project.ended(dagId, runId);
    expect(run.state).toBe("success");
    for (const { duration } of [run, ...(await project.instances(dagId, runId))]) {
      expect(duration).toBeGreaterThanOrEqual(0);
    }
    await until("the server to tell of it", () => server.output.includes(`${dagId} ${runId}: success`));
  }
  await until("the callback", () => project.lines("callbacks").length > 0);
  expect(await wrongPassword()).toBe(401);
  expect((await project.api.call("GET /api/v2/monitor/health")).scheduler.status).toBe("healthy");

  // Those ticks are an hour ahead now, and a restart does not make them due again.
  const ticks = (await runsOf("ticks")).length;
  await project.kill();
  await project.start(launch);
  const { state, end_date } = await project.run("waits");
  expect(state).toBe("success");
  expect(Date.now() - Date.parse(end_date as string)).toBeGreaterThanOrEqual(HOUR_MS);
  expect(await runsOf("ticks")).toHaveLength(ticks);

  rmSync(project.path("set-back"));
  await until("the schedule to go on", async () => (await runsOf("ticks")).length > ticks);
});

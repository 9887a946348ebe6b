import { expect, test } from "vitest";
import { refusal, testServer } from "./support.js";

const declare = (body: string) => ({
  "a.ts": `import { dag, each } from "millrace"; export default dag("a", {}, (d) => { ${body} });`,
});
const ref = { dagId: "a", runId: "one" };

/** One run of `before`, which has ended when the DAG becomes `after`. */
async function edited(before: string, after: string) {
  const server = await testServer({ files: declare(before) });
  const { admin, run, write, until } = server;
  const params = { dag_id: "a", dag_run_id: "one" };
  await run("a", ref);
  write(declare(after));
  await until(async () => (await admin.call("GET /api/millrace/dags/{dag_id}/graph", { params })).version_number === 2);
  async function clear(choices) {
    const body = { dag_run_id: "one", only_failed: false, ...choices };
    const answer = await admin.call("POST /api/v2/dags/{dag_id}/clearTaskInstances", { params, body });
    return answer.task_instances.map(({ task_id, map_index }) => `${task_id} ${map_index}`).sort();
  }
  return { ...server, params, clear };
}

test("the preview of a clear lists all that then runs, with what the latest version adds or reshapes", async () => {
  const same = `d.task("chosen", () => 1); d.task("spared", () => 1);`;
  const mapped = `{ inputs: { item: each(["x", "y"]) } }`;
  const { clear, ended } = await edited(
    `${same} d.task("reshaped", () => 1);`,
    `${same} d.task("reshaped", ${mapped}, () => 1); d.task("added", () => 1);`,
  );
  const task_ids = ["chosen"];
  expect(await clear({ task_ids, run_on_latest_version: false })).toEqual(["chosen -1"]);
  expect(await clear({ task_ids, only_failed: true })).toEqual([]);
  const previewed = await clear({ task_ids });
  expect(previewed).toEqual(["added -1", "chosen -1", "reshaped 0", "reshaped 1"]);
  const before = await ended(ref);
  expect(await clear({ task_ids, dry_run: false })).toEqual(previewed);
  const ran = (await ended(ref)).instances.filter(({ versionId }) => versionId !== before.versionId);
  expect(ran.map(({ taskId, mapIndex }) => `${taskId} ${mapIndex}`).sort()).toEqual(previewed);
});

test("a clear leaves its note, even when the latest version has dropped one of the tasks", async () => {
  const kept = `d.task("kept", () => 1);`;
  const { clear, ended } = await edited(`d.task("dropped", () => 1); ${kept}`, kept);
  await clear({ dry_run: false, note: "again" });
  expect((await ended(ref)).task("kept")).toMatchObject({ tryNumber: 2, note: "again" });
});

test("a cleared task waits in the pool that the latest version names", async () => {
  const { admin, clear, when, params } = await edited(
    `d.task("load", () => 1);`,
    `d.task("load", { pool: "shut" }, () => 1);`,
  );
  await admin.call("POST /api/v2/pools", { body: { name: "shut", slots: 0 } });
  await clear({ dry_run: false });
  await when(ref, ({ states }) => states.load === "scheduled");
  const pool = await admin.call("GET /api/v2/pools/{pool_name}", { params: { pool_name: "shut" } });
  const listed = await admin.call("GET /api/v2/dags/{dag_id}/dagRuns/{dag_run_id}/taskInstances", {
    params,
    query: { pool: ["shut"] },
  });
  expect([pool.scheduled_slots, listed.total_entries]).toEqual([1, 1]);
});

test("with prevent_running_task, one running task spares every run", async () => {
  const task = `d.task("load", (_, { params }) => (params.hangs ? new Promise((end) => setTimeout(end, 600_000)) : 1));`;
  const { admin, run, trigger, when, inspect } = await testServer({ files: declare(task) });
  await run("a", { ...ref, logicalDate: 0 });
  await when(await trigger("a", { params: { hangs: true } }), ({ states }) => states.load === "running");
  const body = { dry_run: false, only_failed: false, prevent_running_task: true };
  const clearing = admin.call("POST /api/v2/dags/{dag_id}/clearTaskInstances", { params: { dag_id: "a" }, body });
  expect(await refusal(clearing)).toMatch(/^409 "load" is running/);
  expect((await inspect("a", "one")).task("load")).toMatchObject({ state: "success", tryNumber: 1 });
});

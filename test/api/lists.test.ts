// Lists take short cuts: tallies, partial indexes and implied bounds. Whatever has happened, they must agree with a
// plain reading of every row.
import fc from "fast-check";
import { expect, test } from "vitest";
import { readRuns } from "../../src/store/history.js";
import { testServer } from "./support.js";

const RUNS = "GET /api/v2/dags/{dag_id}/dagRuns";
const params = { dag_id: "~", dag_run_id: "~", task_id: "~" };

const step = fc.record({
  action: fc.constantFrom("trigger", "trigger", "trigger", "clear", "markTask", "markRun", "deleteRun", "deleteDag"),
  dagId: fc.constantFrom("sales_daily", "sales_daily", "open_hello"),
  runId: fc.constantFrom("a", "b", "c", "d", "e"),
  fails: fc.boolean(),
  year: fc.integer({ min: 2000, max: 2020 }),
});

test("totals, filters and orders are right after any history", async () => {
  const {
    admin,
    submit,
    trigger,
    until,
    when,
    platform: { database, cipher },
  } = await testServer();
  const stored = async () =>
    readRuns(
      database,
      cipher,
      (await database.queries.selectFrom("runs").select("key").execute()).map(({ key }) => key),
    );
  await when(await trigger("sales_release"), ({ states }) => states.sign_off === "awaiting_input");
  await submit("markRun", { ...(await trigger("sales_daily", { runAfter: Date.parse("2100") })), state: "failed" });
  let compared = 0;

  async function compare() {
    const all = await stored();
    const runs = all.map(({ run }) => run);
    const instances = all.flatMap(({ run, instances }) => instances.map((one) => ({ ...one, run })));
    const recent = Math.max(...instances.map(({ endedAt }) => endedAt ?? 0)) - 5;
    const [since, hour] = [
      new Date(recent).toISOString(),
      new Date(Date.now() - 3_600_000).toISOString().replace(/:.*/, ":00Z"),
    ];
    const shared = [
      [{}, () => true],
      [{ state: ["failed"] }, ({ state }) => state === "failed"],
      [
        { state: ["success", "running"], active_since: hour },
        ({ state }) => state === "success" || state === "running",
      ],
      [{ end_date_gte: since }, ({ endedAt }) => endedAt >= recent],
      [{ run_after_gte: "2099-01-01" }, (one) => (one.run ?? one).runAfter > Date.parse("2099")],
      [{ start_date_gte: since }, ({ startedAt }) => startedAt >= recent],
      [{ active_since: since }, (one) => ((one.run ?? one).endedAt ?? recent) >= recent],
      [
        { dag_id_pattern: "daily", logical_date_lt: "2010-01-01" },
        (one) => (one.run ?? one).dagId === "sales_daily" && (one.run ?? one).logicalDate < Date.parse("2010"),
      ],
    ];
    const ofInstances = [
      [{ task_id: "measure" }, ({ taskId }) => taskId === "measure"],
      [{ task_display_name_pattern: "EAS" }, ({ taskId }) => taskId === "measure"],
      [{ operator: ["approval"] }, ({ taskId }) => taskId === "sign_off"],
      [{ pool: ["default_pool"], state: ["success"] }, ({ state }) => state === "success"],
      [{ dag_id_pattern: "sales" }, ({ run }) => run.dagId.startsWith("sales")],
      [{ state: ["none"] }, ({ state }) => state === "none"],
    ];
    const lists = [
      [RUNS, "dag_runs", runs, shared],
      [`${RUNS}/{dag_run_id}/taskInstances`, "task_instances", instances, [...shared, ...ofInstances]],
    ];
    for (const [id, name, rows, filters] of lists) {
      for (const [query, wanted] of filters) {
        const list = await admin.call(id, { params, query: { ...query, limit: 1000, order_by: ["-id"] } });
        const count = rows.filter(wanted).length;
        expect([list.total_entries, list[name].length], `${name} ${JSON.stringify(query)}`).toEqual([count, count]);
        compared += count;
      }
      for (const [order, field] of [
        ["start_date", "startedAt"],
        ["end_date", "endedAt"],
        ["logical_date", "logicalDate"],
        ["run_after", "runAfter"],
      ]) {
        const list = await admin.call(id, { params, query: { order_by: [`-${order}`], limit: 2, offset: 1 } });
        const values = rows.map((row) => (field in row ? row : row.run)[field] ?? 0).sort((a, b) => b - a);
        expect(
          list[name].map((one) => Date.parse(one[order]) || 0),
          `${name} by ${order}`,
        ).toEqual(values.slice(1, 3));
      }
    }
    const xcoms = await admin.call(`${RUNS}/{dag_run_id}/taskInstances/{task_id}/xcomEntries`, {
      params,
      query: { limit: 0 },
    });
    expect(xcoms.total_entries).toBe((await database.queries.selectFrom("xcoms").select("key").execute()).length);
  }

  for (const [index, { action, dagId, runId, fails, year }] of fc.sample(step, { seed: 7, numRuns: 60 }).entries()) {
    const [ref, state] = [{ dagId, runId }, fails ? "failed" : "success"] as const;
    const actions = {
      trigger: () => trigger(dagId, { runId, logicalDate: Date.parse(`${year}`), params: { broken: fails } }),
      clear: () => submit("clear", { ...ref, onlyFailed: fails }),
      markTask: () =>
        submit("markTasks", { ...ref, state, tasks: [{ taskId: dagId === "open_hello" ? "hello" : "measure" }] }),
      markRun: () => submit("markRun", { ...ref, state }),
      deleteRun: () => submit("deleteRun", ref),
      deleteDag: () => submit("deleteDag", { dagId: "open_hello" }),
    };
    await actions[action]().catch((error) => expect(error.kind).toMatch(/not_found|conflict/));
    await until(async () => (await stored()).every(({ run }) => run.endedAt !== null || run.dagId === "sales_release"));
    if (index % 6 === 5) await compare();
  }
  expect(compared).toBeGreaterThan(500);
});

test("a queue's tasks are counted by the version that each ran, whether or not its queue has changed", async () => {
  const declare = (id: string, queue: string) => `import { dag } from "millrace";
    export default dag("${id}", {}, (d) => { d.task("load", { queue: "${queue}" }); d.task("report"); });`;
  const files = { "moved.ts": declare("moved", "big"), "steady.ts": declare("steady", "big") };
  const { admin, run, write, until } = await testServer({ files });
  for (const dagId of ["moved", "steady"]) await run(dagId, { runId: "old" });
  write({ "moved.ts": declare("moved", "small") });
  await until(async () => (await admin.call("GET /api/v2/dags/{dag_id}/dagVersions", { params })).total_entries === 3);
  for (const dagId of ["moved", "steady"]) await run(dagId, { runId: "new" });
  async function listed(queue: string) {
    const list = await admin.call(`${RUNS}/{dag_run_id}/taskInstances`, { params, query: { queue: [queue] } });
    return [list.total_entries, ...list.task_instances.map((one) => `${one.dag_id} ${one.dag_run_id}`)];
  }
  expect(await listed("big")).toEqual([3, "moved old", "steady old", "steady new"]);
  expect(await listed("small")).toEqual([1, "moved new"]);
  expect(await listed("none")).toEqual([0]);
});

test("the answered approvals are those that somebody answered, however they were marked", async () => {
  const { admin, trigger, when, submit } = await testServer();
  const signOff = (runId: string) => ({ dagId: "sales_release", runId, taskId: "sign_off" });
  for (const runId of ["approved", "rejected", "marked", "waiting"]) {
    await when(await trigger("sales_release", { runId }), ({ states }) => states.sign_off === "awaiting_input");
  }
  await submit("respond", { ...signOff("approved"), approved: true, user: "ana" });
  await submit("respond", { ...signOff("rejected"), approved: false, user: "bo" });
  await submit("markTasks", { ...signOff("rejected"), tasks: [{ taskId: "sign_off" }], state: "failed" });
  await submit("markTasks", { ...signOff("marked"), tasks: [{ taskId: "sign_off" }], state: "success" });
  const listed = async (query) =>
    (await admin.call(`${RUNS}/{dag_run_id}/hitlDetails`, { params, query })).hitl_details.map((one) =>
      [one.task_instance.dag_run_id, one.chosen_options, one.responded_by_user?.name].join(" ").trim(),
    );
  const answered = ["approved Approve ana", "rejected Reject bo"];
  expect(await listed({ response_received: true })).toEqual(answered);
  expect(await listed({ response_received: false })).toEqual(["waiting"]);
  expect(await listed({ subject_search: "ship" })).toEqual([...answered, "waiting"]);
  expect(await listed({ subject_search: "sail" })).toEqual([]);
});

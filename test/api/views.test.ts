import { expect, test } from "vitest";
import { DAGS, linesOf, refusal, testServer } from "./support.js";

const DAG = "/api/millrace/dags/{dag_id}";
const TASK = `${DAG}/runs/{dag_run_id}/tasks/{task_id}`;
const declare = (id: string, body: string, options = "{}") =>
  `import { dag, each } from "millrace"; export default dag("${id}", ${options}, (d) => { ${body} });`;

test("a task shows its error, inputs, commands and files", async () => {
  const { admin, run } = await testServer();
  await run("sales_daily", { runId: "one", params: { broken: true } });
  const params = (task_id: string) => ({ dag_id: "sales_daily", dag_run_id: "one", task_id });
  const load = await admin.call(`GET ${TASK}`, { params: params("load") });
  expect(load.instance.error?.frames?.[0]).toMatchObject({
    file: "sales.ts",
    source: expect.stringContaining("throw new Error"),
  });
  expect(load.inputs).toMatchObject([{ name: "sizes", from_task: "measure", value: { text: "[5,5]" } }]);
  const item = await admin.call(`GET ${TASK}`, { params: params("measure"), query: { map_index: 1 } });
  expect(item).toMatchObject({ inputs: [{ item: 1, value: { text: '"south"' } }], result: { text: "5" } });

  const { recorded, files, xcoms } = await admin.call(`GET ${TASK}`, { params: params("extract") });
  expect({ recorded, xcoms }).toMatchObject({ recorded: [{ text: "select 1" }], xcoms: [{ key: "when" }] });
  const query = { key: files[0].key };
  const file = await admin.send(`GET ${TASK}/file`, { params: params("extract"), query });
  expect(await file.text()).toBe("<h1>Sales</h1>");
  expect(file.headers.get("content-security-policy")).toMatch(/^sandbox allow-scripts; default-src 'none'/);
  expect(
    await (
      await admin.send(`GET ${TASK}/file`, { params: params("extract"), query: { ...query, max_bytes: 4 } })
    ).text(),
  ).toBe("<h1>");
  expect(await refusal(admin.send(`GET ${TASK}/file`, { params: params("load"), query }))).toMatch(/^404/);
});

test("the grid, durations and calendar agree with the runs, across versions", async () => {
  const { admin, run, write, until } = await testServer();
  const params = { dag_id: "sales_daily" };
  await run("sales_daily", { runId: "old", logicalDate: Date.parse("2024-03-01T23:30Z"), params: { broken: true } });
  write({ "sales.ts": DAGS["sales.ts"].replace('d.task("load"', 'd.task("store"') });
  await until(async () => (await admin.call(`GET ${DAG}/graph`, { params })).version_number === 2);
  await run("sales_daily", { runId: "new", logicalDate: Date.parse("2024-03-02T10:00Z") });

  const grid = await admin.call(`GET ${DAG}/grid`, { params });
  expect(grid.tasks.map(({ id }) => id)).toEqual(["extract", "measure", "store", "load"]);
  expect(grid.runs.map(({ cells }) => [...cells].map((letter) => grid.legend[letter]))).toEqual([
    ["success", "success", "success", undefined],
    ["success", "success", undefined, "failed"],
  ]);
  expect(grid.runs[1]).toMatchObject({ version_number: 1, mapped: { measure: { success: 2 } } });
  const durations = await admin.call(`GET ${DAG}/durations`, { params, query: { limit: 1, task_id: ["measure"] } });
  expect(durations).toMatchObject({
    more: true,
    runs: [{ tasks: [{ task_id: "measure", duration: expect.any(Number) }] }],
  });
  const query = { from: "2024-01-01", to: "2024-12-31", timezone: "Asia/Kolkata" };
  expect((await admin.call(`GET ${DAG}/calendar`, { params, query })).days).toMatchObject([
    { date: "2024-03-02", counts: { success: 1, failed: 1 } },
  ]);
  const source = await admin.call("GET /api/v2/dagSources/{dag_id}", { params, query: { version_number: 1 } });
  expect(source.content).toBe(DAGS["sales.ts"]);

  const years = async () =>
    (await admin.call(`GET ${DAG}/schedule`, { params, query: { count: 2 } })).ticks.map(({ run_after }) =>
      new Date(run_after).getUTCFullYear(),
    );
  const [first, second] = await years();
  expect(second).toBe(first + 1);
  await admin.call("PATCH /api/v2/dags/{dag_id}", { params, body: { is_paused: true } });
  expect(await years()).toEqual([first, second]);
});

test("home counts what its lists hold, and a backfill does not hide an earlier failure", async () => {
  const { admin, run, trigger, when, until } = await testServer();
  await run("sales_daily", { runId: "last_night", params: { broken: true } });
  const body = {
    dag_id: "sales_daily",
    from_date: "2000-01-01",
    to_date: "2009-01-01",
    dag_run_conf: { broken: true },
  };
  const { id } = await admin.call("POST /api/v2/backfills", { body });
  const backfill = () => admin.call("GET /api/v2/backfills/{backfill_id}", { params: { backfill_id: id } });
  await until(async () => (await backfill()).completed_at);
  expect((await backfill()).progress).toMatchObject({ runs: { failed: 10 }, remaining: 0 });
  await when(await trigger("sales_release", { runId: "one" }), ({ states }) => states.sign_off === "awaiting_input");

  const { failures, approvals } = await admin.call("GET /api/millrace/attention");
  expect(failures.total_entries).toBe(11);
  expect(failures.failures[0]).toMatchObject({
    run: { dag_run_id: "last_night" },
    tasks: [{ error: { message: "The warehouse is full" } }],
  });
  expect(failures.failures.map(({ similar_runs }) => similar_runs)).toEqual([1, 10, 10, 10]);
  expect(failures.total_groups).toBe(2);
  expect(approvals.hitl_details).toMatchObject([{ subject: "Ship it?" }]);
  const asked = async (query) => {
    const params = { dag_id: "~", dag_run_id: "~" };
    return (await admin.call("GET /api/v2/dags/{dag_id}/dagRuns/{dag_run_id}/hitlDetails", { params, query }))
      .total_entries;
  };
  expect([await asked({ subject_search: "ship" }), await asked({ response_received: true })]).toEqual([1, 0]);
  const ship = { dag_id: "sales_release", dag_run_id: "one", task_id: "ship" };
  expect((await admin.call(`GET ${TASK}`, { params: ship })).waiting[0]).toContain('waits for "sign_off"');

  const { active_since, runs, task_instances, history } = await admin.call("GET /api/millrace/overview");
  expect(runs).toEqual({ queued: 0, running: 1, success: 0, failed: 11 });
  const params = { dag_id: "~", dag_run_id: "~" };
  for (const [state, count] of Object.entries(task_instances)) {
    const query = { state: [state], active_since } as never;
    const list = await admin.call("GET /api/v2/dags/{dag_id}/dagRuns/{dag_run_id}/taskInstances", { params, query });
    expect([list.total_entries, list.task_instances.length], state).toEqual([count, count]);
  }
  for (const { end_date_gte, end_date_lt, failed } of history.slice(-3)) {
    const list = await admin.call("GET /api/v2/dags/{dag_id}/dagRuns", {
      params,
      query: { state: ["failed"], end_date_gte, end_date_lt },
    });
    expect(list.dag_runs).toHaveLength(failed);
  }
});

test("a log is paged, searched, followed and downloaded", async () => {
  const talk = `d.task("talk", async (_, { variable }) => {
    for (let line = 0; line < 20000; line++) console.log("línea " + line);
    while (!(await variable("go"))) await new Promise((resolve) => setTimeout(resolve, 10));
    console.log("last");
  });`;
  const { admin, trigger, when } = await testServer({ files: { "a.ts": declare("a", talk) } });
  await when(await trigger("a", { runId: "one" }), ({ states }) => states.talk === "running");
  const params = { dag_id: "a", dag_run_id: "one", task_id: "talk" };
  const read = (query) => admin.call(`GET ${TASK}/log`, { params, query });
  const airflow = "/api/v2/dags/a/dagRuns/one/taskInstances/talk/logs/1";
  let [offset, count] = [0, 0];
  while (count < 20_000) {
    const page = await read({ offset, wait: true });
    [offset, count] = [page.next, count + page.lines.length];
  }
  const { content, continuation_token } = await (await admin.raw(airflow)).json();
  expect([content.length, continuation_token]).toEqual([20_000, String(offset)]);
  const more = read({ offset, wait: true });
  await admin.call("POST /api/v2/variables", { body: { key: "go", value: "yes" } });
  expect((await more).lines).toMatchObject([{ offset, text: "last" }]);
  await when({ dagId: "a", runId: "one" }, ({ endedAt }) => endedAt);

  expect(await (await admin.raw(`${airflow}?token=${offset}`)).json()).toMatchObject({
    content: [{ event: "last" }],
    continuation_token: null,
  });
  expect(
    (await (await admin.raw(airflow, { headers: { accept: "application/x-ndjson" } })).text()).split("\n"),
  ).toHaveLength(20_002);
  expect((await admin.raw(airflow, { headers: { accept: "text/plain" } })).status).toBe(406);
  expect(await read({ offset: -40 })).toMatchObject({ lines: [{ text: "last" }], live: false });
  const { matches } = await admin.call(`GET ${TASK}/log/search`, { params, query: { text: "LÍNEA 12345" } });
  expect((await read({ offset: matches[0].offset, max_bytes: 1 })).lines).toEqual(matches);
  const many = await admin.call(`GET ${TASK}/log/search`, { params, query: { text: "línea" } });
  expect((await read({ offset: many.next, max_bytes: 1 })).lines[0].text).toBe("línea 500");
  expect(Buffer.byteLength(await (await admin.send(`GET ${TASK}/log/download`, { params })).text())).toBe(
    (await read({})).size,
  );
});

test("live events are few, follow grants, and stop when the token is revoked", async () => {
  const wide = declare(
    "open_wide",
    'd.task("each", { inputs: { n: each(Array.from({ length: 1000 }, (_, n) => n)) } }, ({ n }) => n);',
  );
  const { as, run } = await testServer({ files: { ...DAGS, "wide.ts": wide }, settings: { parallelism: 2 } });
  const viewer = await as("viewer", [{ pattern: "open_*", access: "read" }]);
  const lines = linesOf(await viewer.send("GET /api/millrace/events"));
  await lines.next();
  const started = Date.now();
  await run("sales_daily");
  await run("open_wide", { runId: "one" });

  const changes: string[] = [];
  for await (const line of lines) {
    if (line.startsWith("data:")) changes.push(line);
    if (line.includes('{"dag_id":"open_wide","dag_run_id":"one","state":"success"}'))
      await viewer.call("POST /auth/logout");
  }
  expect(changes.join()).not.toMatch(/sales|assets/);
  expect(changes.length).toBeLessThanOrEqual((Date.now() - started) / 250 + 1);
});

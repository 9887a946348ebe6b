import { AsyncLocalStorage } from "node:async_hooks";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { setImmediate } from "node:timers/promises";
import { asset, context, dag, each } from "millrace";
import { expect, test, vi } from "vitest";
import { z } from "zod";
import { executeJob } from "../../src/runtimes/node/execute.js";
import { provideContext } from "../../src/sdk/context.js";
import { DEFINITION } from "../../src/sdk/definition.js";
import { createFiles } from "../../src/services/files.js";
import { decodeValue, encodeValue } from "../../src/values/codec.js";
import { tempFolder } from "../support/folders.js";
import { httpServer } from "../support/http.js";
import { callbackJob, json, paramsJob, serviceWith, taskJob } from "./jobs.js";

const storage = new AsyncLocalStorage();
provideContext(() => storage.getStore());

const define = (build, options = {}) => dag("jobs", options, build)[DEFINITION];
const single = (body) => define((d) => void d.task("task", body));
const resultOf = (outcome) => (outcome.kind === "success" ? outcome.value && decodeValue(outcome.value) : outcome);

function execute(job, definition, service = {}, options = {}) {
  const withContext = (current, work) => storage.run(current, work);
  const { signal } = new AbortController();
  return executeJob(job, definition, { service: serviceWith(service), signal, mask() {}, withContext, ...options });
}

test("jobs that run at once each see their own run, params and events", async () => {
  const orders = asset("orders");
  const definition = single(async () => {
    await setImmediate();
    const { run, params, events, task, dag } = context();
    return [run.date, params, events(orders), task.mapIndex, dag.taskIds];
  });
  const events = ["orders", "other"].map((uri) => ({ uri, at: 5, payload: json(uri) }));
  const run = { ...taskJob("").run, timezone: "America/New_York" };
  const outcomes = await Promise.all([
    execute(taskJob("task", { params: encodeValue({ n: 1n }), events }), definition),
    execute(taskJob("task", { run, mapIndex: 3 }), definition),
  ]);
  expect(outcomes.map(resultOf)).toEqual([
    ["2024-03-01", { n: 1n }, [{ at: new Date(5), payload: "orders" }], -1, ["task"]],
    ["2024-02-29", {}, [], 3, ["task"]],
  ]);
});

test.each([
  ["a list", () => [1, 2], { kind: "success", length: 2 }],
  ["a record", () => ({ a: 1 }), { kind: "success", length: 1 }],
  ["text", () => "abc", { kind: "success", length: undefined }],
  ["nothing", () => {}, { kind: "success", value: undefined }],
  ["a function", () => () => {}, { kind: "failure", retry: false }],
  ["a skip", (_, { skip }) => skip("holiday"), { kind: "skip", reason: "holiday" }],
  ["a final failure", (_, { fail }) => fail("no"), { kind: "failure", retry: false, error: { message: "no" } }],
  ["an error", () => JSON.parse("{"), { kind: "failure", retry: true, error: { name: "SyntaxError" } }],
  ["a missing connection", (_, { connection }) => connection("db"), { retry: false, error: { name: "TaskFailed" } }],
])("the outcome of %s", async (_, body, outcome) => {
  expect(await execute(taskJob("task"), single(body))).toMatchObject(outcome);
});

test("a mapped list is fetched once per stamp, and changing an item affects no other job", async () => {
  const definition = define((d) => {
    const list = d.task("list", () => ({}));
    d.task("task", { inputs: { entry: each(list), own: each([{ seen: 0, parse: Number }]) } }, ({ entry, own }) => {
      return [entry[0], ++entry[1].seen, ++own.seen, own.parse("7")];
    });
  });
  const pullValue = vi.fn(async () => [{ ...json({ a: { seen: 0 }, b: { seen: 0 } }), mapIndex: -1 }]);
  const lists = new Map();
  const run = async (stamp, index, length = 1) => {
    const entry = { kind: "item", taskId: "list", stamp, index };
    const inputs = { entry, own: { kind: "literal", axis: 1, index: 0, length } };
    return resultOf(await execute(taskJob("task", { inputs }), definition, { pullValue }, { lists }));
  };
  expect([await run("first", 1), await run("first", 1)]).toEqual(Array(2).fill(["b", 1, 1, 7]));
  expect(pullValue).toHaveBeenCalledTimes(1);
  expect(await run("second", 0)).toEqual(["a", 1, 1, 7]);
  expect(pullValue).toHaveBeenCalledTimes(2);
  expect((await run("second", 2)).error.message).toContain("no longer has an item 2");
  expect((await run("second", 0, 5)).error.message).toContain("not what it had when jobs.ts was parsed");
});

test("a run's asset events are fetched once, however many jobs it has", async () => {
  const orders = asset("orders");
  const definition = single((_, { events }) => events(orders).length);
  const request = vi.fn(async () => [{ uri: "orders", at: 5, payload: null }]);
  const options = { lists: new Map() };
  for (const key of [1, 1, 1, 2]) {
    const job = taskJob("task", { events: undefined });
    const run = { ...job.run, key, type: "asset_triggered" };
    expect(resultOf(await execute({ ...job, run }, definition, { request }, options))).toBe(1);
  }
  expect(request).toHaveBeenCalledTimes(2);
});

test("pulling from a mapped task gives a list, or within its group the same index", async () => {
  const pull = (_, { xcom }) => xcom.pull("group.first", "rows");
  const definition = define((d) => {
    d.groupEach("group", { over: [1, 2] }, (g) => [g.task("first", () => {}), g.task("second", pull)]);
    d.task("outside", pull);
    d.task("typo", (_, { xcom }) => xcom.pull("first"));
  });
  const pullValue = async (query) =>
    [0, 1].filter((index) => index === (query.mapIndex ?? index)).map((index) => json(`${query.key} ${index}`));
  const run = async (job) => resultOf(await execute(job, definition, { pullValue }));
  expect(await run(taskJob("group.second", { mapIndex: 1 }))).toBe("rows 1");
  expect(await run(taskJob("outside"))).toEqual(["rows 0", "rows 1"]);
  expect((await run(taskJob("typo"))).error.message).toContain('no task "first"');
});

test("details are throttled, capped and flushed, and scratch files are removed", async () => {
  const files = createFiles(tempFolder());
  const scratchFolder = tempFolder();
  const describe = vi.fn();
  const service = { describe, saveFile: (name, path) => files.save(1, name, path), openFile: files.open };
  const definition = single(async (_, { progress, record, saveFile, openFile }) => {
    for (let done = 1; done <= 1000; done++) {
      progress(done, 1000);
      record("sql", `query ${done}`);
    }
    await saveFile("broken", (path) => writeFileSync(path, 1)).catch(() => {});
    return readFileSync(await openFile(await saveFile("out.txt", (path) => writeFileSync(path, "data"))), "utf8");
  });
  expect(resultOf(await execute(taskJob("task"), definition, service, { scratchFolder }))).toBe("data");
  expect(describe.mock.calls.length).toBeLessThan(20);
  const [{ progress, recorded, files: saved }] = describe.mock.lastCall;
  expect([progress.done, recorded.length, recorded.at(-1).text]).toEqual([1000, 100, "query 1000"]);
  expect(saved).toMatchObject([{ name: "out.txt", bytes: 4 }]);
  expect(readdirSync(scratchFolder)).toEqual([]);
});

test("all clean-ups run, the latest first, and their errors never hide the task's own", async () => {
  const order = [];
  const body = ({ broken }, { onEnd }) => {
    onEnd(() => order.push(context().task.id));
    onEnd(() => Promise.reject(new Error(`clean-up ${order.push("latest")}`)));
    if (broken) throw new Error("own");
  };
  const definition = single(body);
  const inputs = { broken: { kind: "value", value: json(true) } };
  expect((await execute(taskJob("task"), definition)).error.message).toBe("clean-up 1");
  expect((await execute(taskJob("task", { inputs }), definition)).error.message).toBe("own");
  expect(order).toEqual(["latest", "task", "latest", "task"]);
});

test("params are parsed by the author's schema, and bad ones fail for good in plain words", async () => {
  const params = z.object({ day: z.coerce.date(), size: z.number().min(1, "must be positive").default(5) });
  const definition = define((d) => void d.task("task"), { params });
  expect(resultOf(await execute(paramsJob({ day: 0 }), definition))).toEqual({ day: new Date(0), size: 5 });
  expect(await execute(paramsJob({ day: 0, size: 0 }), definition)).toMatchObject({
    retry: false,
    error: { message: 'The params of "jobs" are not valid. size: must be positive' },
  });
});

test("a callback job runs just its own callback, and an alert needs no DAG", async () => {
  const onFailure = [vi.fn(), vi.fn()];
  const definition = define((d) => void d.task("load", { onFailure }, () => {}));
  await execute(callbackJob({ target: { versionId: 1, taskId: "load", index: 1 } }), definition);
  expect(onFailure[0]).not.toHaveBeenCalled();
  expect(onFailure[1].mock.lastCall).toMatchObject([{ taskId: "load", error: "boom", logTail: "last words" }]);

  const server = await httpServer();
  const { hostname: host, port } = new URL(server.url);
  const connection = async () => ({ connection: { type: "http", host, port: Number(port), extra: {} }, secrets: [] });
  const alert = callbackJob({ kind: "import_error", dagId: "broken.ts", run: null, target: { alert: "webhook:hook" } });
  expect(await execute({ ...alert, code: null }, undefined, { connection })).toEqual({ kind: "success" });
  expect(JSON.parse(server.received[0].body)).toMatchObject({ kind: "import_error", file: "broken.ts", error: "boom" });
});

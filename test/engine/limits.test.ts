import { expect, test } from "vitest";
import { engineWith, pool } from "./support.js";

const count = ({ instances }, state: string) => instances.filter((instance) => instance.state === state).length;
const waiters = (id: string, size: number, policy = "", options = "") =>
  `export const ${id} = dag("${id}", { ${options} }, (d) => {
     d.task("t", { inputs: { n: each(Array.from({ length: ${size} }, (_, n) => n)) }, ${policy} }, () => gate("${id}"));
   });`;

test("scenario 28: a thousand urgent tasks waiting on one pool do not hold back another", async () => {
  const engine = await engineWith(
    waiters("urgent", 1000, `pool: "a", priority: 100`) + waiters("calm", 100, `pool: "b"`),
  );
  await engine.submit("setPool", pool("a", 1));
  await engine.submit("setPool", pool("b", 2));
  const urgent = await engine.trigger("urgent");
  const calm = await engine.trigger("calm");
  expect(count(await engine.inspect("calm", calm.runId), "running")).toBe(2);
  expect(count(await engine.inspect("urgent", urgent.runId), "running")).toBe(1);
});

test("scenario 29: tasks whose pool does not exist hold nothing back, say why, and run once it does", async () => {
  const engine = await engineWith(waiters("lost", 64, `pool: "warehose"`) + waiters("other", 1));
  engine.gates.open("lost");
  engine.gates.open("other");
  const lost = await engine.trigger("lost");
  expect((await engine.run("other")).state).toBe("success");
  expect(await engine.submit("explain", { ...lost, taskId: "t" })).toEqual([
    'It uses the pool "warehose", which does not exist. Create it with: millrace pools set warehose 4',
  ]);
  await engine.submit("setPool", pool("warehose", 2));
  expect((await engine.ended(lost)).state).toBe("success");
});

test("scenario 30: two DAGs with large batches of queued runs take turns", async () => {
  const engine = await engineWith(waiters("a", 1, "", "maxActiveRuns: 100") + waiters("b", 1), { parallelism: 1 });
  await Promise.all(["a", "b"].flatMap((id) => Array.from({ length: 200 }, () => engine.trigger(id))));
  engine.gates.open("a");
  engine.gates.open("b");
  await engine.gates.reached("b", 5);
  expect(engine.gates.visits.slice(0, 8).join("")).toBe("abababab");
});

test("scenario 31: cancelling the run that holds a one-slot pool starts the next", async () => {
  const engine = await engineWith(waiters("d", 1, `pool: "one"`), { pools: "one=1" });
  const [first, second] = [await engine.trigger("d"), await engine.trigger("d")];
  await engine.gates.reached("d");
  expect(await engine.submit("explain", second)).toEqual([
    't: It needs 1 of the 1 slots of the pool "one", and 1 are in use.',
  ]);
  await engine.submit("markRun", { ...first, state: "failed" });
  await engine.gates.reached("d", 2);
  expect((await engine.inspect("d", second.runId)).states).toEqual({ "t[0]": "running" });
});

test.each([
  ["maxActiveTasks", waiters("d", 2, "", "maxActiveTasks: 1"), {}],
  ["maxActiveRuns", waiters("d", 1, "", "maxActiveRuns: 1"), {}],
  ["concurrency", waiters("d", 2, "concurrency: 1"), {}],
  ['queue "gpu"', waiters("d", 2, `queue: "gpu"`), { queues: "gpu=1" }],
  ["parallelism", waiters("d", 2), { parallelism: 1 }],
])("%s holds over all runs, and is given as the reason", async (limit, source, settings) => {
  const engine = await engineWith(source, settings);
  const refs = [await engine.trigger("d"), await engine.trigger("d")];
  const runs = await Promise.all(refs.map(({ runId }) => engine.inspect("d", runId)));
  expect(runs.map((run) => count(run, "running"))).toEqual([1, 0]);
  expect(await engine.submit("explain", refs[1])).toEqual([expect.stringContaining(limit)]);
  engine.gates.open("d");
  expect((await engine.allEnded("d", 2)).map(({ state }) => state)).toEqual(["success", "success"]);
});

test("a higher priority starts first", async () => {
  const engine = await engineWith(
    `export default dag("d", {}, (d) => { for (const priority of [1, 3, 2]) d.task("p" + priority, { priority }, () => gate(priority)); });`,
    { parallelism: 1 },
  );
  for (const name of "123") engine.gates.open(name);
  await engine.run("d");
  expect(engine.gates.visits).toEqual(["3", "2", "1"]);
});

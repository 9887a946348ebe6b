// DBOS Transact: a run is a workflow and a task is a step, or in the `queue` form a child workflow on a queue.
import { DBOS } from "@dbos-inc/dbos-sdk";
import { bashTrue, connectPostgres, defer, now, parallel, range, startPostgres, sum } from "./harness.mjs";

export const library = true;

const TASKS = {
  add: (x) => x + 1,
  bash: (x) => bashTrue().then(() => x + 1),
  items: range,
  double: (x) => 2 * x,
  sum,
  seed: (x) => x,
  now,
};

export async function start({ form }) {
  const queued = form === "queue";
  const url = await startPostgres();
  const child = DBOS.registerWorkflow(async (name, input) => TASKS[name](input), { name: "task" });
  const enqueue = (name, input) => DBOS.startWorkflow(child, { queueName: "tasks" })(name, input);
  const result = (handle) => handle.getResult({ pollingIntervalMs: 2 });
  const task = queued
    ? async (name, input) => result(await enqueue(name, input))
    : (name, input) => DBOS.runStep(async () => TASKS[name](input), { name });

  const workflow = (name, body) => DBOS.registerWorkflow(body, { name });
  const shard = workflow("shard", async (name, inputs) => {
    const outputs = [];
    for (const input of inputs) outputs.push(await task(name, input));
    return outputs;
  });
  async function results(starting) {
    const outputs = [];
    for (const handle of await Promise.all(starting)) outputs.push(await result(handle));
    return outputs;
  }
  // Every form starts its work in input order, so that a replay is deterministic.
  const map = {
    queue: (name, inputs) => results(inputs.map((input) => enqueue(name, input))),
    async steps(name, inputs) {
      const outputs = [];
      let next = 0;
      await Promise.all(
        range(parallel()).map(async () => {
          for (let i = next++; i < inputs.length; i = next++) outputs[i] = await task(name, inputs[i]);
        }),
      );
      return outputs;
    },
    // The steps of one workflow commit one at a time, behind a row lock. Those of several workflows do not.
    async shards(name, inputs) {
      const size = Math.ceil(inputs.length / parallel());
      const slices = range(Math.ceil(inputs.length / size)).map((i) => inputs.slice(i * size, (i + 1) * size));
      return (await results(slices.map((slice) => DBOS.startWorkflow(shard)(name, slice)))).flat();
    },
  }[form];

  const chain = workflow("chain", async (name, n) => {
    let value = 0;
    for (let i = 0; i < n; i++) value = await task(name, value);
    return value;
  });
  const fanout = workflow("fanout", async (n) => task("sum", await map("double", await task("items", n))));
  const diamond = workflow("diamond", async (seed) => {
    const x = await task("seed", seed);
    return task("sum", await Promise.all([task("add", x), task("double", x)]));
  });
  const latency = workflow("latency", async () => task("now"));

  process.noDeprecation = true; // DBOS trips a deprecation warning in pg
  for (const key of Object.keys(process.env)) if (key.startsWith("DBOS_")) delete process.env[key];
  DBOS.setConfig({
    name: "bench",
    systemDatabaseUrl: url,
    systemDatabasePoolSize: parallel(),
    logLevel: "error",
    enableOTLP: false,
    tracingEnabled: false,
  });
  await DBOS.launch();
  defer(() => DBOS.shutdown());
  if (queued) await DBOS.registerQueue("tasks", { workerConcurrency: parallel(), minPollingIntervalMs: 2 });

  const db = await connectPostgres(url);
  const storedSql = queued
    ? "select count(*)::int from dbos.workflow_status where name = 'task' and status = 'SUCCESS'"
    : `select count(output)::int from dbos.operation_outputs where function_name = any('{${Object.keys(TASKS)}}')`;
  return {
    chain: (n) => chain("add", n),
    shell: (n) => chain("bash", n),
    fanout: (n) => fanout(n),
    runs: (n) => Promise.all(range(n).map((seed) => diamond(seed))),
    latency: () => latency(),
    stored: async () => (await db.query(storedSql)).rows[0].count,
  };
}

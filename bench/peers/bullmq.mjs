// BullMQ flows: a task is a job, and reads its inputs from its children's stored return values.
import { randomUUID } from "node:crypto";
import { createPostgresBackend, FlowProducer, Queue, Worker } from "bullmq";
import {
  bashTrue,
  completions,
  defer,
  now,
  parallel,
  range,
  sleep,
  startPostgres,
  startRedis,
  sum,
} from "./harness.mjs";

export const library = true;

const node = (name, data, children) => ({ name, queueName: "tasks", data, children });
const last = (run, flow) => ({ ...flow, opts: { jobId: run } }); // the id makes adding it idempotent
const inputs = async (job) => Object.values(await job.getChildrenValues());
let flows;

// A flow is a fixed tree. So the first task of a fan-out or a diamond adds the rest of its run itself.
const TASKS = {
  add: async (job) => (job.data.first ? 0 : sum(await inputs(job))) + 1,
  bash: (job) => bashTrue().then(() => TASKS.add(job)),
  async items({ data: { run, n } }) {
    const items = range(n);
    await flows.add(
      last(
        run,
        node(
          "sum",
          {},
          items.map((x) => node("double", { x })),
        ),
      ),
    );
    return items;
  },
  async seed({ data: { run, x } }) {
    await flows.add(last(run, node("sum", {}, [node("increment", { x }), node("double", { x })])));
    return x;
  },
  increment: (job) => job.data.x + 1,
  double: (job) => 2 * job.data.x,
  sum: async (job) => sum(await inputs(job)),
  now,
  occupy: () => sleep(500),
};

/** The processor. A sandboxed worker loads this file in each of its child processes. */
export default async function processJob(job) {
  flows ??= new FlowProducer({ connection: JSON.parse(process.env.BENCH_REDIS) });
  return TASKS[job.name](job);
}

export async function start({ store, sandboxed }) {
  const backend = store === "postgres" ? createPostgresBackend : undefined;
  const connection = backend
    ? { connectionString: await startPostgres(), max: parallel(), migrate: true }
    : await startRedis(store);
  if (sandboxed) {
    process.env.BENCH_REDIS = JSON.stringify(connection);
    for (const stream of [process.stdout, process.stderr]) stream.setMaxListeners(0); // every child is piped to both
  }
  const open = async (client) => {
    client.on("error", (error) => runs.fail(error));
    defer(() => client.close());
    await client.waitUntilReady();
    return client;
  };
  const runs = completions();
  const queue = await open(new Queue("tasks", { connection }, backend));
  flows = await open(new FlowProducer({ connection }, backend));
  const processor = sandboxed ? new URL(import.meta.url) : processJob;
  const worker = await open(new Worker("tasks", processor, { connection, concurrency: parallel() }, backend));
  worker.on("completed", (job, value) => runs.finish(job.id, value)).on("failed", (_, error) => runs.fail(error));

  async function trigger(firstJobs) {
    const run = randomUUID();
    const [value] = await Promise.all([runs.expect(run), flows.add(firstJobs(run))]);
    return value;
  }
  const chain = (name, n) =>
    trigger((run) =>
      last(
        run,
        range(n - 1).reduce((child) => node(name, {}, [child]), node(name, { first: true })),
      ),
    );

  // Child processes start on demand: have them all up before anything is timed.
  if (sandboxed) await Promise.all(range(parallel()).map(() => trigger((run) => last(run, node("occupy", {})))));
  const before = await queue.getCompletedCount();
  return {
    chain: (n) => chain("add", n),
    shell: (n) => chain("bash", n),
    fanout: (n) => trigger((run) => node("items", { run, n })),
    runs: (n) => Promise.all(range(n).map((x) => trigger((run) => node("seed", { run, x })))),
    latency: () => trigger((run) => last(run, node("now", {}))),
    async stored() {
      while (await queue.getActiveCount()) await sleep(10); // a first task can be outrun by the tasks it added
      return (await queue.getCompletedCount()) - before;
    },
  };
}

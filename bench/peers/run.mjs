#!/usr/bin/env node
// node run.mjs <peer> <workload> [N]: prints one JSON line. See README.md.
import assert from "node:assert/strict";
import { cleanUp, now, range, sleep } from "./harness.mjs";

const PEERS = {
  millrace: ["millrace"],
  airflow: ["airflow"],
  dbos: ["dbos", { form: "shards" }],
  "dbos-steps": ["dbos", { form: "steps" }],
  "dbos-queue": ["dbos", { form: "queue" }],
  bullmq: ["bullmq", { store: "always" }],
  "bullmq-everysec": ["bullmq", { store: "everysec" }],
  "bullmq-sandboxed": ["bullmq", { store: "always", sandboxed: true }],
  "bullmq-sandboxed-everysec": ["bullmq", { store: "everysec", sandboxed: true }],
  "bullmq-postgres": ["bullmq", { store: "postgres" }],
  graphile: ["graphile"],
  floor: ["floor"],
};

// What each workload must return, and how many tasks it took.
const WORKLOADS = {
  chain: { tasks: (n) => n, expected: (n) => n },
  fanout: { tasks: (n) => n + 2, expected: (n) => n * (n - 1) },
  runs: { tasks: (n) => 4 * n, expected: (n) => range(n).map((seed) => 3 * seed + 1) },
  shell: { tasks: (n) => n, expected: (n) => n },
};
const DEFAULTS = {
  sizes: { chain: 1000, fanout: 1000, runs: 500, shell: 200, latency: 200 },
  warmUpSize: (n) => n,
  idleMs: 25,
};

const round = (x) => Number(x.toPrecision(4));
const rates = (ms, tasks) => ({
  ms: round(ms),
  tasksPerSecond: round((tasks / ms) * 1000),
  msPerTask: round(ms / tasks),
});
const percentile = (values, p) => values.toSorted((a, b) => a - b)[Math.ceil(p * values.length) - 1];

async function throughput(peer, workload, n, warmUp) {
  const { tasks = (count) => count, expected = (count) => count } = WORKLOADS[workload] ?? {};
  const once = async (size) => {
    const start = now();
    const result = await peer[workload](size);
    const ms = now() - start;
    assert.deepEqual(result, expected(size), "wrong result");
    stored += tasks(size);
    if (peer.stored) assert.equal(await peer.stored(), stored, "wrong number of stored task results");
    return ms;
  };
  let stored = 0;
  await once(warmUp);
  const samples = [];
  for (const _ of range(Number(process.env.REPEAT ?? 1))) samples.push(await once(n));
  return { ...rates(percentile(samples, 0.5), tasks(n)), ...(samples.length > 1 && { samplesMs: samples.map(round) }) };
}

async function latency(peer, n, warmUp, idleMs) {
  for (const _ of range(warmUp)) await peer.latency();
  const samples = [];
  for (const _ of range(n)) {
    await sleep(idleMs * (0.5 + Math.random())); // never in step with a polling loop
    const triggered = now();
    samples.push((await peer.latency()) - triggered);
  }
  const median = percentile(samples, 0.5);
  return {
    ms: round(median),
    tasksPerSecond: null,
    msPerTask: null,
    medianMs: round(median),
    p99Ms: round(percentile(samples, 0.99)),
  };
}

async function main([name, workload, size]) {
  const usage = (workloads) =>
    `usage: node run.mjs <peer> <workload> [N]\n  peers: ${Object.keys(PEERS).join(" ")}\n  workloads: ${Object.keys(workloads).join(" ")}`;
  if (!Object.hasOwn(PEERS, name)) throw usage(DEFAULTS.sizes);
  const [file, options] = PEERS[name];
  const { start, operations, sizes, warmUpSize, idleMs } = { ...DEFAULTS, ...(await import(`./${file}.mjs`)) };
  if (workload === "operations" && operations) return { peer: name, workload, ...(await operations()) };
  const n = Number(size ?? sizes[workload]);
  if (!Object.hasOwn(sizes, workload) || !Number.isInteger(n) || n < 1) throw usage(sizes);
  const warmUp = warmUpSize(n);
  const peer = await start({ ...options, workload, sizes: [warmUp, n] });
  if (!peer[workload]) throw `${name} has no ${workload} workload`;
  const figures = await (workload === "latency"
    ? latency(peer, n, warmUp, idleMs)
    : throughput(peer, workload, n, warmUp));
  return { peer: name, workload, n, ...figures };
}

let exiting = false;
async function exit(code, error) {
  if (exiting) return;
  exiting = true;
  if (error) console.error(error);
  await cleanUp();
  process.exit(code);
}
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => exit(130));
process.on("uncaughtException", (error) => exit(1, error));
setTimeout(() => exit(1, "gave up after 30 minutes"), 30 * 60_000);
main(process.argv.slice(2)).then(
  (line) => process.stdout.write(`${JSON.stringify(line)}\n`, () => exit(0)),
  (error) => exit(1, error),
);

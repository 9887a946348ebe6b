// Graphile Worker is a plain job queue, without results or dependencies. Both are hand-written here:
// a task stores its result and adds the jobs that follow it in one statement.
import { randomUUID } from "node:crypto";
import { Logger, run as runWorker } from "graphile-worker";
import { bashTrue, completions, connectPostgres, defer, now, parallel, range, startPostgres, sum } from "./harness.mjs";

export const library = true;

const ADD_JOBS = `select count(*) from graphile_worker.add_jobs(array(
  select json_populate_record(null::graphile_worker.job_spec, json_build_object('identifier', 'task', 'payload', payload))
  from json_array_elements($1) payload`;
const SQL = {
  trigger: `${ADD_JOBS}))`,
  store: "insert into results values ($1, $2, $3) on conflict do nothing",
  storeAndAdd: `with stored as (insert into results values ($2, $3, $4) on conflict do nothing returning 1)
    ${ADD_JOBS} where exists (select from stored)))`,
  // Runs after the caller's result is committed, so the last branch to finish sees them all.
  join: `with joined as (
      insert into joins select $2::uuid where case when exists (select from results where run = $2 and step = $3::int)
        then (select count(*) from results where run = $2 and step > 0) = $3::int end
      on conflict do nothing returning 1)
    select graphile_worker.add_job('task', $1::json) from joined`,
  inputs: "select value from results where run = $1 and step > 0",
};

export async function start() {
  const db = await connectPostgres(await startPostgres(), parallel());
  await db.query(
    "create table results (run uuid, step int, value json, primary key (run, step)); create table joins (run uuid primary key)",
  );
  const query = (name, ...values) => db.query({ name, text: SQL[name], values });
  const runs = completions();
  const json = JSON.stringify;

  const store = ({ run, step }, value) => query("store", run, step, json(value));
  const proceed = ({ run, step }, value, next) =>
    query("storeAndAdd", json(next.map((job) => ({ ...job, run }))), run, step, json(value));
  const finish = (job, value) => store(job, value).then(() => runs.finish(job.run, value));
  const split = (job, value, branches) =>
    proceed(
      job,
      value,
      branches.map((branch, i) => ({ ...branch, step: i + 1, of: branches.length })),
    );
  async function branch(job, value) {
    await store(job, value);
    await query("join", json({ name: "sum", run: job.run, step: -1 }), job.run, job.of);
  }
  const TASKS = {
    add: (job) =>
      job.step === job.n
        ? finish(job, job.x + 1)
        : proceed(job, job.x + 1, [{ ...job, step: job.step + 1, x: job.x + 1 }]),
    bash: (job) => bashTrue().then(() => TASKS.add(job)),
    items: (job, items = range(job.n)) =>
      split(
        job,
        items,
        items.map((x) => ({ name: "double", x })),
      ),
    seed: (job) =>
      split(job, job.x, [
        { name: "increment", x: job.x },
        { name: "double", x: job.x },
      ]),
    increment: (job) => branch(job, job.x + 1),
    double: (job) => branch(job, 2 * job.x),
    sum: async (job) => finish(job, sum((await query("inputs", job.run)).rows.map((row) => row.value))),
    now: (job) => finish(job, now()),
  };

  const runner = await runWorker({
    pgPool: db,
    concurrency: parallel(),
    noHandleSignals: true,
    logger: new Logger(() => () => {}),
    parsedCronItems: [],
    taskList: { task: (job) => TASKS[job.name](job) },
    preset: { worker: { localQueue: { size: 500 }, completeJobBatchDelay: 50, failJobBatchDelay: 50 } },
  });
  runner.events.on("job:error", ({ error }) => runs.fail(error));
  defer(() => runner.stop());

  async function trigger(...firstJobs) {
    const jobs = firstJobs.map((job) => ({ step: 0, ...job, run: randomUUID() }));
    const [values] = await Promise.all([
      Promise.all(jobs.map(({ run }) => runs.expect(run))),
      query("trigger", json(jobs)),
    ]);
    return values;
  }
  const one = async (job) => (await trigger(job))[0];
  return {
    chain: (n) => one({ name: "add", step: 1, x: 0, n }),
    shell: (n) => one({ name: "bash", step: 1, x: 0, n }),
    fanout: (n) => one({ name: "items", n }),
    runs: (n) => trigger(...range(n).map((x) => ({ name: "seed", x }))),
    latency: () => one({ name: "now" }),
    stored: async () => (await db.query("select count(*)::int from results")).rows[0].count,
  };
}

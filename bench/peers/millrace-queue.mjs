// Millrace as a cluster: PostgreSQL with synced commits, Redis, and a real scheduler, API server, DAG processor and
// two BullMQ workers. Like Airflow, it is triggered over REST and watched in its database.
import { randomUUID } from "node:crypto";
import path from "node:path";
import { createClient } from "../../dist/api/client.js";
import { issueToken } from "../../dist/services/access/tokens.js";
import { ensureAdmin } from "../../dist/services/access/users.js";
import { openDatabase } from "../../dist/store/open.js";
import {
  defer,
  freePort,
  fromRoot,
  HOST,
  parallel,
  range,
  startPostgres,
  startRedis,
  startServer,
  tempDir,
  until,
} from "./harness.mjs";
import { writeDags } from "./millrace.mjs";

const WORKERS = 2;

export async function start({ plan }) {
  const folder = tempDir("millrace-queue");
  const [dagId] = plan.map((step) => writeDags(folder, step));
  const [databaseUrl, redis, port] = [await startPostgres(), await startRedis("everysec"), await freePort()];
  const baseUrl = `http://${HOST}:${port}`;
  const forWorkers = {
    MILLRACE_REDIS_URL: `redis://:${redis.password}@${HOST}:${redis.port}`,
    MILLRACE_API_URL: baseUrl,
  };
  const forServers = {
    ...forWorkers,
    MILLRACE_DATABASE_URL: databaseUrl,
    MILLRACE_EXECUTOR: "queue",
    MILLRACE_SECRET_KEY: randomUUID(),
    MILLRACE_PARALLELISM: parallel(),
    MILLRACE_PORT: port,
  };
  const millrace = (env, ...parameters) =>
    startServer(process.execPath, [fromRoot("bin/millrace.js"), ...parameters], {
      cwd: folder,
      env: { PATH: process.env.PATH, TMPDIR: folder, ...env },
      log: path.join(folder, "log"),
    });
  for (const command of ["scheduler", "api-server", "dag-processor"]) millrace(forServers, command);
  for (const _ of range(WORKERS)) millrace(forWorkers, "worker", "--concurrency", Math.ceil(parallel() / WORKERS));

  const database = await openDatabase(databaseUrl);
  defer(() => database.close());
  const query = (sql, ...parameters) => database.execute({ sql, parameters });
  await ensureAdmin({ database });
  const api = createClient({ baseUrl, token: (await issueToken(database, { username: "admin", kind: "api" })).token });
  await until("the workers", async () => (await query("select from processes")).length === 3 + WORKERS);
  for (const n of plan[0]?.sizes ?? []) {
    await until("the DAGs", async () => (await query("select from dags where id = $1", dagId(n))).length);
  }

  /** Answers each run's result. */
  async function runAll(n, seeds) {
    const params = { dag_id: dagId(n) };
    const trigger = (seed) =>
      api.call("POST /api/v2/dags/{dag_id}/dagRuns", {
        params,
        body: { dag_run_id: randomUUID(), logical_date: null, conf: { seed } },
      });
    const ids = (await Promise.all(seeds.map(trigger))).map((run) => run.dag_run_id);
    const live = "select from runs where ended_at is null limit 1";
    await until("the runs", async () => (await query(live)).length === 0, { every: 10 });
    const results = await query(
      `select run_id, xcoms.value from runs join xcoms on run_key = runs.key
        where run_id = any($1) and state = 'success' and task_id = 'last'`,
      ids,
    );
    const byId = new Map(results.map(({ run_id, value }) => [run_id, JSON.parse(value)]));
    return ids.map((id) => byId.get(id));
  }
  const runOne = async (n) => (await runAll(n, [0]))[0];
  return {
    chain: runOne,
    shell: runOne,
    fanout: runOne,
    latency: runOne,
    runs: (n) => runAll(n, range(n)),
    stored: async () => (await query("select count(*) from xcoms"))[0].count,
  };
}

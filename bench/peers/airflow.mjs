// Apache Airflow 3: PostgreSQL, LocalExecutor, and a real scheduler, API server and DAG processor.
import { randomUUID } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";
import {
  connectPostgres,
  exec,
  freePort,
  HOST,
  now,
  parallel,
  processTree,
  range,
  sleep,
  startPostgres,
  startServer,
  sum,
  tempDir,
  until,
  which,
} from "./harness.mjs";

export const sizes = { chain: 20, fanout: 100, runs: 20, shell: 10, latency: 20 };
export const warmUpSize = () => parallel() + 1; // every executor worker loads its modules on its first task
export const idleMs = 1000;

// Without cached bytecode (a read-only install, or PYTHONDONTWRITEBYTECODE) Airflow would recompile on every import.
const BYTECODE = fileURLToPath(new URL(`node_modules/.cache/python-${process.getuid()}`, import.meta.url));

const TUNING = {
  CORE__PARALLELISM: parallel(),
  CORE__MAX_ACTIVE_TASKS_PER_DAG: 1000,
  CORE__MAX_ACTIVE_RUNS_PER_DAG: 1000,
  CORE__MAX_MAP_LENGTH: 100_000,
  CORE__DAGS_ARE_PAUSED_AT_CREATION: "False",
  SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME: process.env.IDLE_SLEEP ?? 0.01,
  SCHEDULER__MAX_TIS_PER_QUERY: 0, // as many as there are slots
  SCHEDULER__USE_JOB_SCHEDULE: "False",
  DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL: 3600,
  DATABASE__SQL_ALCHEMY_POOL_SIZE: 20,
  DATABASE__SQL_ALCHEMY_POOL_PRE_PING: "False",
  LOGGING__LOGGING_LEVEL: "WARNING",
};

// Every task parses its DAG's file again, so each DAG gets a file of its own.
const DAGS = {
  chain: (n) => `
    @task
    def add(x): return x + 1
    value = 0
    for i in range(1, ${n} + 1):
        value = add.override(task_id="last" if i == ${n} else f"add{i}")(value)`,
  fanout: (n) => `
    @task
    def items(): return list(range(${n}))
    @task
    def double(x): return 2 * x
    @task
    def last(xs): return sum(xs[:])  # the slice fetches all values in one request
    last(double.expand(x=items()))`,
  runs: () => `
    @task
    def first(dag_run=None): return dag_run.conf["seed"]
    @task
    def left(x): return x + 1
    @task
    def right(x): return 2 * x
    @task
    def last(a, b): return a + b
    seed = first()
    last(left(seed), right(seed))`,
  shell: (n) => `
    from airflow.providers.standard.operators.bash import BashOperator
    from airflow.sdk import chain
    chain(*[BashOperator(task_id="last" if i == ${n} else f"bash{i}", bash_command="true", output_processor=lambda _, i=i: i)
            for i in range(1, ${n} + 1)])`,
  latency: () => `
    import time
    @task
    def last(): return time.time() * 1000
    last()`,
};

/** An empty Airflow home on a loopback port, cut off from any Airflow settings in the caller's environment. */
export async function createHome(settings = {}) {
  const airflow = which("airflow");
  const home = tempDir("airflow");
  const [port, password] = [await freePort(), randomUUID()];
  const url = `http://${HOST}:${port}`;
  const all = {
    API__HOST: HOST,
    API__PORT: port,
    API__BASE_URL: url,
    CORE__EXECUTION_API_SERVER_URL: `${url}/execution/`,
    CORE__LOAD_EXAMPLES: "False",
    CORE__HOSTNAME_CALLABLE: "socket.gethostname",
    ...settings,
  };
  const env = Object.fromEntries([
    ...Object.entries(process.env).filter(([key]) => !/^AIRFLOW|^PYTHONDONTWRITEBYTECODE$|_proxy$/i.test(key)),
    ...Object.entries(all).map(([key, value]) => [`AIRFLOW__${key}`, value]),
    ["AIRFLOW_HOME", home],
    ["PYTHONPYCACHEPREFIX", BYTECODE],
  ]);
  fs.mkdirSync(BYTECODE, { recursive: true });
  fs.mkdirSync(path.join(home, "dags"));
  fs.writeFileSync(
    path.join(home, "simple_auth_manager_passwords.json.generated"),
    JSON.stringify({ admin: password }),
  );
  let token;
  async function api(route, body) {
    const response = await fetch(url + route, {
      headers: { "content-type": "application/json", ...(token && { authorization: `Bearer ${token}` }) },
      ...(body && { method: "POST", body: JSON.stringify(body) }),
    });
    if (!response.ok) throw new Error(`${route}: ${response.status} ${await response.text()}`);
    return response.json();
  }
  return {
    airflow,
    home,
    env,
    api,
    cli: (...args) => exec(airflow, args, { env, cwd: home }),
    serve: (...args) => startServer(airflow, args, { env, cwd: home, log: path.join(home, `${args[0]}.log`) }),
    login: async () => (token = (await api("/auth/token", { username: "admin", password })).access_token),
    healthy: (...parts) =>
      until(
        "Airflow",
        async () => {
          const health = await api("/api/v2/monitor/health").catch(() => null);
          return health && parts.every((part) => health[part].status === "healthy");
        },
        { every: 200 },
      ),
    writeDag: (id, body) =>
      fs.writeFileSync(
        path.join(home, "dags", `${id}.py`),
        `from airflow.sdk import DAG, task\nwith DAG("${id}"):${body}\n`,
      ),
  };
}

export async function start({ workload, sizes }) {
  const url = await startPostgres();
  const db = await connectPostgres(url);
  const query = async (sql, ...values) => (await db.query(sql, values)).rows;
  const { api, cli, serve, login, healthy, writeDag } = await createHome({
    ...TUNING,
    DATABASE__SQL_ALCHEMY_CONN: url,
  });
  const dagId = (n) => (DAGS[workload].length ? `${workload}${n}` : workload);
  for (const n of sizes) writeDag(dagId(n), DAGS[workload](n));
  await cli("db", "migrate");
  serve("api-server");
  serve("dag-processor");
  serve("scheduler", "--skip-serve-logs");
  await healthy("scheduler", "dag_processor");
  await login();
  await until("the DAGs to be parsed", async () => {
    const [broken] = await query("select stacktrace from import_error");
    if (broken) throw new Error(broken.stacktrace);
    return (await query("select distinct dag_id from serialized_dag")).length === new Set(sizes.map(dagId)).size;
  });

  // Triggers through the REST API, but watches the database: polling the API would slow the tasks, which use it too.
  async function run(id, count = 1) {
    const runIds = range(count).map(() => randomUUID());
    await Promise.all(
      runIds.map((dag_run_id, seed) =>
        api(`/api/v2/dags/${id}/dagRuns`, { dag_run_id, logical_date: null, conf: { seed } }),
      ),
    );
    await until(
      id,
      async () => {
        const open = await query("select state from dag_run where state <> 'success'");
        if (open.some(({ state }) => state === "failed")) throw new Error(`a run of ${id} failed`);
        return open.length === 0;
      },
      { every: 25 },
    );
    const rows = await query(
      "select run_id, value from xcom where task_id = 'last' and key = 'return_value' and run_id = any($1)",
      runIds,
    );
    return runIds.map((runId) => rows.find((row) => row.run_id === runId)?.value);
  }
  return {
    [workload]: async (n) => (workload === "runs" ? run(dagId(n), n) : (await run(dagId(n)))[0]),
    stored: async () => (await query("select count(*)::int from xcom where key = 'return_value'"))[0].count,
  };
}

/** What a newcomer waits for, with default settings (SQLite) and no example DAGs. Memory needs Linux. */
export async function operations() {
  await measureOperations(0); // fills the bytecode cache
  return measureOperations(15_000);
}

async function measureOperations(settleMs) {
  const { airflow, home, env, api, cli, serve, login, healthy, writeDag } = await createHome();
  const seconds = async (fn) => {
    const start = now();
    await fn();
    return Math.round((now() - start) / 10) / 100;
  };
  // `standalone` starts two log servers on all interfaces and has no flag against it. It finds `airflow` on PATH.
  fs.mkdirSync(path.join(home, "bin"));
  const wrapper = `#!/bin/sh\ncase "$1" in scheduler|triggerer) set -- "$@" --skip-serve-logs;; esac\nexec "${airflow}" "$@"\n`;
  fs.writeFileSync(path.join(home, "bin", "airflow"), wrapper, { mode: 0o755 });
  env.PATH = path.join(home, "bin") + path.delimiter + env.PATH;
  writeDag("three", DAGS.chain(3));

  let standalone;
  const startSeconds = await seconds(() => {
    standalone = serve("standalone");
    return healthy("scheduler", "dag_processor", "triggerer");
  });
  await login();
  await until("the DAG to be listed", async () => (await api("/api/v2/dags")).total_entries, { every: 500 });
  await sleep(settleMs);
  const pss = processTree(standalone.pid).flatMap((pid) => {
    try {
      return Number(/^Pss:\s+(\d+)/m.exec(fs.readFileSync(`/proc/${pid}/smaps_rollup`, "utf8"))[1]) / 1024;
    } catch {
      return []; // a parser that has just exited
    }
  });
  const figures = {
    startSeconds,
    idlePssMiB: Math.round(sum(pss)),
    idleProcesses: pss.length,
    dagsListSeconds: await seconds(() => cli("dags", "list")),
    dagsTestSeconds: await seconds(() => cli("dags", "test", "three")),
    newFileScanIntervalSeconds: Number(
      (await cli("config", "get-value", "dag_processor", "refresh_interval")).stdout.trim().split("\n").at(-1),
    ),
  };
  await standalone.stop();
  return figures;
}

// Two schedulers, two API servers, two DAG processors and three workers, on PostgreSQL and Redis.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { ApiError, type Client, createClient } from "../../src/api/client.js";
import { issueToken } from "../../src/services/access/tokens.js";
import { ensureAdmin } from "../../src/services/access/users.js";
import { DAG_PROCESSOR, type LeaseId, readLease } from "../../src/store/lease.js";
import { openDatabase } from "../../src/store/open.js";
import { startPostgres } from "../support/postgres.js";
import { startRedis } from "../support/redis.js";
import { freePort } from "../support/servers.js";
import { writeFiles } from "../support/write-files.js";
import { type Entry, ledgerReader } from "./ledger.js";
import { checkLoad, TASKS_PER_RUN, writeDags } from "./load.js";
import type { Scenario } from "./main.js";
import { createHosts } from "./network.js";
import { Component, defer, say, until } from "./processes.js";

const PROMISED_MS = 15_000;
/** Workers stop their tasks 8 s after the last renewal, and need a moment on each side of an outage. */
const BEARABLE_OUTAGE_MS = 4000;

async function startCluster(folder: string) {
  const { hub, hosts } = createHosts(3);
  const postgres = await startPostgres({ fsync: "on" });
  defer(postgres.stop);
  const redis = await startRedis(hub);
  defer(redis.stop);
  const ports = [await freePort(), await freePort()];
  const urls = ports.map((port) => `http://${hub}:${port}`);
  writeDags(folder);

  const forWorkers = { MILLRACE_REDIS_URL: redis.uri, MILLRACE_API_URL: urls.join(",") };
  const env = {
    ...forWorkers,
    MILLRACE_DATABASE_URL: postgres.uri,
    MILLRACE_EXECUTOR: "queue",
    MILLRACE_SECRET_KEY: "a made-up key for one run",
  };
  const pair = (command: string, more = (_: number): string[] => []): Component[] =>
    [0, 1].map((index) => new Component(`${command}-${index}`, [command, ...more(index)], { folder, env }));
  const components = {
    schedulers: pair("scheduler"),
    processors: pair("dag-processor"),
    apiServers: pair("api-server", (index) => ["--host", hub, "--port", `${ports[index]}`]),
    // They are told of no database, and their DAG folder is not there.
    workers: hosts.map(({ within }, index) => {
      const parameters = ["worker", "--concurrency", "8", "--dags-folder", "nowhere"];
      return new Component(`worker-${index}`, parameters, { folder, env: forWorkers, within });
    }),
  };

  const database = await openDatabase(postgres.uri);
  defer(() => database.close());
  await ensureAdmin({ database });
  const { token } = await issueToken(database, { username: "admin", kind: "api" });
  const clients = urls.map((baseUrl) => createClient({ baseUrl, token }));
  let turn = 0;
  const api = (): Client => clients[turn++ % clients.length] as Client;

  const everyoneUp = (): Promise<boolean> =>
    until("every process to be listed", async () => {
      const { processes, workers } = await api().call("GET /api/millrace/components");
      const pids = [...processes.map(({ pid }) => pid), ...workers.map(({ name }) => Number(name.split("-").at(-2)))];
      return Object.values(components).every((group) => group.every(({ pid }) => pids.includes(pid as number)));
    });

  const leaderOf = (group: Component[], lease?: LeaseId): Promise<Component> =>
    until("a leader", async () => {
      const { pid, beat } = await readLease(database, lease);
      return beat > 0 && group.find((component) => component.pid === pid && component.alive);
    });

  /** As a careful client does: with an id of its own, until it is told that the run exists. */
  const trigger = (dagId: string, runId: string): Promise<unknown> =>
    until(`${runId} to be accepted`, () =>
      api()
        .call("POST /api/v2/dags/{dag_id}/dagRuns", {
          params: { dag_id: dagId },
          body: { dag_run_id: runId, logical_date: null },
        })
        .catch((error) => (error instanceof ApiError && /already/.test(error.message)) || Promise.reject(error)),
    );

  await everyoneUp();
  return { ...components, hosts, postgres, redis, database, api, everyoneUp, leaderOf, trigger };
}

export default async function cluster({ folder, short }: Scenario): Promise<void> {
  const {
    schedulers,
    processors,
    apiServers,
    workers,
    hosts,
    postgres,
    redis,
    database,
    api,
    everyoneUp,
    leaderOf,
    trigger,
  } = await startCluster(folder);
  const ledger = ledgerReader(folder);
  const acknowledged: string[] = [];
  const tooSlow: string[] = [];
  let harming = true;
  let sentinels = 0;
  say("The cluster is up.");

  async function feed(): Promise<void> {
    const triggers: Promise<unknown>[] = [];
    const enough = (): boolean => triggers.length * TASKS_PER_RUN >= (short ? 1000 : 10_000);
    while (harming || !enough()) {
      const runId = `load-${triggers.length}`;
      triggers.push(trigger("load", runId).then(() => acknowledged.push(runId)));
      await sleep(harming ? (short || enough() ? 2500 : 800) : 50);
    }
    await Promise.all(triggers);
  }

  /** A task that is running for as long as a fault lasts. */
  async function startSentinel() {
    const runId = `sentinel-${++sentinels}`;
    const entry = (event: Entry["event"], tryNumber: number): Promise<Entry> =>
      until(`the ${event} of try ${tryNumber} of ${runId}`, () =>
        ledger().findLast(
          (one) => one.event === event && one.tryNumber === tryNumber && one.instance.startsWith(`sentinel/${runId}/`),
        ),
      );
    await trigger("sentinel", runId);
    const { where, at } = await entry("start", 1);
    const release = (): void => writeFileSync(join(folder, runId), "");
    return { entry, release, startedAt: at, index: workers.findIndex(({ name }) => name === where) };
  }

  function promised(what: string, ms: number): void {
    say(`  ${what} took ${(ms / 1000).toFixed(1)} s.`);
    if (ms >= PROMISED_MS) tooSlow.push(`${what} took ${ms} ms`);
  }

  /** Work must go on afterwards, and the fault must cost no task anywhere a try. */
  async function harmless(title: string, fault: () => Promise<unknown>): Promise<void> {
    const sentinel = await startSentinel();
    say(title);
    const excused = (await fault()) === "excused";
    (await startSentinel()).release();
    sentinel.release();
    if (excused) {
      say(`  NOT CHECKED: that it cost no try, since the outage passed ${BEARABLE_OUTAGE_MS / 1000} s.`);
      return;
    }
    await sentinel.entry("end", 1);
    assert.deepEqual(
      ledger().filter(({ tryNumber }) => tryNumber > 1),
      [],
      `${title} cost a try`,
    );
  }

  /** From the fault until a run that is triggered after it has a task running. */
  async function failOver(signal: "SIGKILL" | "SIGSTOP"): Promise<void> {
    const leader = await leaderOf(schedulers);
    const began = Date.now();
    leader.signal(signal);
    const probe = await startSentinel();
    probe.release();
    promised("Failover", probe.startedAt - began);
    assert.notEqual(await leaderOf(schedulers), leader);
    if (signal === "SIGSTOP") leader.signal("SIGCONT");
    else leader.start();
  }

  /** From the fault until the retry of a task that the worker was running. */
  async function loseWorker(title: string, harm: (index: number) => unknown, heal: (index: number) => unknown) {
    const { index, entry } = await startSentinel();
    say(`${title} (${workers[index]?.name})`);
    const began = Date.now();
    await harm(index);
    const healed = entry("start", 2).then(async ({ at }) => {
      promised(`Noticing it (${workers[index]?.name})`, at - began);
      // Had the first try survived, it would write to the ledger now.
      await sleep(500);
      await heal(index);
    });
    return { healed };
  }

  const worker = (index: number): Component => workers[index] as Component;
  const revive = (index: number): Promise<void> =>
    worker(index)
      .kill()
      .then(() => worker(index).start());

  await trigger("load", "first");
  const fed = feed();
  await harmless("Killing the leading scheduler and DAG processor", async () => {
    const processor = await leaderOf(processors, DAG_PROCESSOR);
    await processor.kill();
    writeFiles(folder, {
      "dags/late.ts": `import { dag } from "millrace"; export default dag("late", {}, (d) => { d.task("t", () => {}); });`,
    });
    await failOver("SIGKILL");
    await until("the standby to parse a new file", () =>
      api().call("GET /api/v2/dags/{dag_id}", { params: { dag_id: "late" } }),
    );
    processor.start();
  });
  await everyoneUp();
  await harmless("Freezing the leader, and thawing it once it is replaced", () => failOver("SIGSTOP"));
  for (const server of short ? apiServers.slice(0, 1) : apiServers) {
    await harmless(`Killing ${server.name}`, () => server.kill());
    server.start();
    await everyoneUp();
  }
  await harmless("Flushing Redis, ten times", async () => {
    for (let count = 0; count < 10; count++) await redis.flush().then(() => sleep(short ? 100 : 300));
  });
  if (!short) await harmless("Restarting Redis, empty", () => redis.restart(() => sleep(3000)));
  await harmless("Crashing and restarting PostgreSQL", async () => {
    const began = Date.now();
    await postgres.restart();
    const awayMs = Date.now() - began;
    say(`  It was away for ${(awayMs / 1000).toFixed(1)} s.`);
    return awayMs > BEARABLE_OUTAGE_MS ? "excused" : undefined;
  });

  const cut = await loseWorker(
    "Cutting off a worker",
    (index) => hosts[index]?.cutOff(),
    (index) => {
      hosts[index]?.reconnect();
      if (worker(index).alive) return;
      say("  It was slow to stop its tasks, so its watchdog killed it. Starting it again, as a supervisor would.");
      worker(index).start();
    },
  );
  if (!short) await cut.healed;
  const killed = await loseWorker("Killing a worker", (index) => worker(index).kill(), revive);
  await Promise.all([cut.healed, killed.healed]);
  if (!short)
    await (await loseWorker("Freezing a worker, but not its tasks", (index) => worker(index).signal("SIGSTOP"), revive))
      .healed;
  const healedAt = Date.now();
  harming = false;
  await fed;

  await until("every worker to work again", async () => {
    if (workers.every(({ name }) => ledger().some(({ where, at }) => where === name && at > healedAt))) return true;
    await trigger("load", `after-${Date.now()}`);
    await sleep(500);
    return false;
  });
  await api().call("PATCH /api/v2/dags/{dag_id}", { params: { dag_id: "ticks" }, body: { is_paused: true } });
  const live = database.queries.selectFrom("runs").select("key").where("ended_at", "is", null).limit(1);
  await until("every run to end", async () => !(await live.executeTakeFirst()), 300_000);
  const dead = [...schedulers, ...processors, ...apiServers, ...workers].filter(({ alive }) => !alive);
  assert.deepEqual(
    dead.map(({ name }) => name),
    [],
    "No process may end by itself",
  );
  say(await checkLoad(database, ledger(), acknowledged));
  assert.deepEqual(tooSlow, [], `Each must take under ${PROMISED_MS} ms`);
}

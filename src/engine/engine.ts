// The scheduler, the catalog that feeds it and the executor that it feeds: together, or each in a process of its own.
import { once } from "node:events";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { type Catalog, startCatalog } from "../catalog/catalog.js";
import type { Fleet } from "../executors/executor.js";
import { createLocalExecutor, logRefOf, NO_LOG } from "../executors/local.js";
import { createRuntimes } from "../runtimes/all.js";
import type { Runtime } from "../runtimes/runtime.js";
import { BEAT_MS, SILENCE_MS } from "../scheduler/lease.js";
import type { Scheduler } from "../scheduler/scheduler.js";
import { type TaskBackend, taskServiceFor } from "../services/task-service.js";
import { taskEnvironment } from "../settings/load.js";
import { loadBundle } from "../store/bundles.js";
import { readPools } from "../store/history.js";
import { DAG_PROCESSOR, LeaseLost, releaseLease, renewLease } from "../store/lease.js";
import { repeat, sparingly } from "../timing.js";
import { type Engine, keepOffice, type Log, type Term } from "./leadership.js";
import { catalogOptions, type Platform } from "./platform.js";
import { keepPruning } from "./retention.js";

export type { Engine, Log };

/** Leaves time to kill its tasks before a standby starts them again. */
const CUT_OFF_MS = SILENCE_MS - 2000;

async function createMissingPools({ database, settings, submit }: Platform): Promise<void> {
  const existing = new Set((await readPools(database)).map(({ name }) => name));
  for (const [name, slots] of Object.entries(settings.pools)) {
    if (!existing.has(name)) await submit("setPool", { name, slots, description: null, includeDeferred: false });
  }
}

async function finishRunning(scheduler: Scheduler, signal: AbortSignal): Promise<void> {
  scheduler.drain();
  while (scheduler.busy && !signal.aborted) await once(scheduler, "rest", { signal }).catch(() => undefined);
}

/** `cache` names a folder of the home that is emptied first. */
function runtimesOf({ settings, database, environment, secrets }: Platform, cache: string): Runtime[] {
  const cacheFolder = join(settings.home, cache);
  rmSync(cacheFolder, { recursive: true, force: true, maxRetries: 3 });
  return createRuntimes({
    dagsFolder: settings.dagsFolder,
    cacheFolder,
    environment: taskEnvironment(environment),
    parseTimeoutMs: settings.parseTimeout,
    python: settings.python,
    secrets,
    loadBundle: (hash) => loadBundle(database, hash),
  });
}

function watchDags(platform: Platform, runtimes: Runtime[], log: Log): Catalog {
  return startCatalog({ ...catalogOptions(platform), runtimes, log, watch: true });
}

/** Resolves when the lease has gone unrenewed for so long that another scheduler may be about to take it. */
function cutOff(scheduler: Scheduler): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, CUT_OFF_MS).unref();
    scheduler.on("beat", () => timer.refresh());
  });
}

/** Drivers are loaded before the lease is taken: that can take longer than a leader may be silent. */
async function fleetOpener(platform: Platform, log: Log): Promise<(() => Fleet) | undefined> {
  const { executor } = platform.settings;
  if (executor === "local") return undefined;
  const { openFleet } = await import("../executors/fleet.js");
  const { openCarrier } = await (executor === "queue"
    ? import("../executors/queue/carrier.js")
    : import("../executors/kubernetes/carrier.js"));
  return () => openFleet(platform, openCarrier, log);
}

async function beginScheduling(
  platform: Platform,
  { epoch, alone, openFleet, log }: { epoch: number; alone: boolean; openFleet?(): Fleet; log: Log },
): Promise<Term> {
  const { settings, logs, submit } = platform;
  const fleet = openFleet?.();
  const runtimes = runtimesOf(platform, "cache");
  const backend: TaskBackend = { ...platform, describe: (token, details) => scheduler.describe(token, details) };
  const executor = createLocalExecutor({
    runtimes,
    serviceFor: (job) => taskServiceFor(backend, job),
    logFor(job) {
      const ref = logRefOf(job);
      return ref ? logs.open(ref) : NO_LOG;
    },
  });
  const scheduler = await platform.schedule(fleet ? { epoch, fleet } : { epoch, executor });
  const deposed = Promise.race([once(scheduler, "deposed"), ...(alone || fleet ? [] : [cutOff(scheduler)])]);
  const warn = sparingly(log);
  scheduler.on("trouble", (error) => warn(`The scheduler cannot go on, and keeps trying: ${error.message}`));
  const stopListening = platform.hints.listen("inbox", () => scheduler.checkInbox());
  await createMissingPools(platform).catch((error) => log(`The pools setting was not applied: ${error.message}`));

  const catalog = alone ? watchDags(platform, runtimes, log) : undefined;
  const stopPruning =
    settings.retention &&
    keepPruning(submit, settings.retention, (error) => log(`Old runs were not deleted: ${error.message}`));

  async function end(patience: AbortSignal): Promise<void> {
    scheduler.drain();
    if (stopPruning) stopPruning();
    await catalog?.close();
    await finishRunning(scheduler, patience);
    await Promise.all([executor.close(), fleet?.close()]);
    stopListening();
    await scheduler.stop();
  }
  return { ready: catalog?.ready ?? Promise.resolve(), deposed, end };
}

async function keepScheduling(platform: Platform, alone: boolean, log: Log): Promise<Engine> {
  const openFleet = await fleetOpener(platform, log);
  const begin = (epoch: number): Promise<Term> => beginScheduling(platform, { epoch, alone, openFleet, log });
  return keepOffice(platform, { title: "scheduler", standby: !alone, begin }, log);
}

/** The scheduler and the catalog. It is refused while another scheduler runs. */
export const startEngine = (platform: Platform, log: Log): Promise<Engine> => keepScheduling(platform, true, log);

/** One of several schedulers, of which one leads. */
export const startScheduler = (platform: Platform, log: Log): Promise<Engine> => keepScheduling(platform, false, log);

/** One leads here too: two whose folders differ, as during a deploy, would keep undoing each other's versions. */
export function startDagProcessor(platform: Platform, log: Log): Promise<Engine> {
  const { database } = platform;
  const warn = sparingly(log);
  async function begin(epoch: number): Promise<Term> {
    const runtimes = runtimesOf(platform, "parse-cache");
    const catalog = watchDags(platform, runtimes, log);
    const lost = new AbortController();
    // A catalog that could not read the store at its start is begun again, with the next term.
    const ready = catalog.ready.catch((error: Error) => lost.abort(warn(error.message)));
    const stopRenewing = repeat(
      BEAT_MS,
      () => renewLease(database, epoch, DAG_PROCESSOR),
      (error) => (error instanceof LeaseLost ? lost.abort() : warn(error.message)),
    );
    async function end(): Promise<void> {
      await catalog.close();
      await Promise.all([stopRenewing(), ...runtimes.map((runtime) => runtime.close())]);
      await releaseLease(database, epoch, DAG_PROCESSOR);
    }
    return { ready, deposed: once(lost.signal, "abort"), end };
  }
  return keepOffice(platform, { title: "DAG processor", lease: DAG_PROCESSOR, standby: true, begin }, log);
}

// The scheduler, with the catalog that feeds it and the executor that it feeds.
import { once } from "node:events";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { startCatalog } from "../catalog/catalog.js";
import { createLocalExecutor, logRefOf, NO_LOG } from "../executors/local.js";
import { installedVersion } from "../installation.js";
import { Refusal } from "../model/errors.js";
import { createRuntimes } from "../runtimes/all.js";
import { leaseBidder } from "../scheduler/lease.js";
import type { Scheduler } from "../scheduler/scheduler.js";
import { type TaskBackend, taskServiceFor } from "../services/task-service.js";
import { taskEnvironment } from "../settings/load.js";
import { loadBundle } from "../store/bundles.js";
import { readPools } from "../store/history.js";
import type { Platform } from "./platform.js";
import { keepPruning } from "./retention.js";

const BID_PAUSE_MS = 100;

export type Log = (message: string) => void;

export interface Engine {
  /** Resolves once every DAG file has been looked at. */
  ready: Promise<void>;
  /** Rejects if another server takes the home over. The engine has then stopped. */
  failed: Promise<never>;
  /** Lets running tasks finish within the grace time, or until `hurry` is aborted. */
  stop(hurry?: AbortSignal): Promise<void>;
}

/** Waits out a command that holds the lease for a moment, and a holder that has gone silent. */
async function takeLease({ database, settings }: Platform): Promise<number> {
  for (const bid = leaseBidder(database); ; await sleep(BID_PAUSE_MS)) {
    const lease = await bid();
    if ("epoch" in lease) return lease.epoch;
    if (!lease.beating) continue;
    const holder = `process ${lease.holder.pid} on ${lease.holder.host}`;
    throw new Refusal(
      "conflict",
      `Millrace is already running on ${settings.home} (${holder}). Stop it, or set MILLRACE_HOME.`,
    );
  }
}

async function createMissingPools({ database, settings, submit }: Platform): Promise<void> {
  const existing = new Set((await readPools(database)).map(({ name }) => name));
  for (const [name, slots] of Object.entries(settings.pools)) {
    if (!existing.has(name)) await submit("setPool", { name, slots, description: null, includeDeferred: false });
  }
}

async function finishRunning(scheduler: Scheduler, signal: AbortSignal): Promise<void> {
  scheduler.drain();
  while (scheduler.running > 0 && !signal.aborted) await once(scheduler, "rest", { signal }).catch(() => undefined);
}

/** Everything that runs for as long as one lease is held. */
async function startTerm(platform: Platform, log: Log) {
  const { settings, database, logs, submit } = platform;
  const epoch = await takeLease(platform);
  const environment = taskEnvironment(platform.environment);
  const cacheFolder = join(settings.home, "cache");
  rmSync(cacheFolder, { recursive: true, force: true, maxRetries: 3 });
  const runtimes = createRuntimes({
    dagsFolder: settings.dagsFolder,
    cacheFolder,
    environment,
    parseTimeoutMs: settings.parseTimeout,
    loadBundle: (hash) => loadBundle(database, hash),
  });
  const backend: TaskBackend = { ...platform, describe: (token, details) => scheduler.describe(token, details) };
  const executor = createLocalExecutor({
    runtimes,
    serviceFor: (job) => taskServiceFor(backend, job),
    logFor(job) {
      const ref = logRefOf(job);
      return ref ? logs.open(ref) : NO_LOG;
    },
  });
  const scheduler = await platform.schedule({ epoch, executor });
  const deposed = once(scheduler, "deposed");
  scheduler.on("trouble", (error) => log(`The scheduler cannot go on, and keeps trying: ${error.message}`));
  const stopListening = platform.hints.listen(() => scheduler.checkInbox());
  await createMissingPools(platform);

  const { dagsFolder, policy, retention } = settings;
  const salt = `${installedVersion()} ${policy ?? ""}`;
  const catalog = startCatalog({
    dagsFolder,
    environment,
    runtimes,
    database,
    submit,
    check: policy,
    salt,
    watch: true,
    log,
  });
  const stopPruning =
    retention && keepPruning(submit, retention, (error) => log(`Old runs were not deleted: ${error.message}`));

  async function end(patience: AbortSignal): Promise<void> {
    scheduler.drain();
    if (stopPruning) stopPruning();
    await catalog.close();
    await finishRunning(scheduler, patience);
    await executor.close();
    stopListening();
    await scheduler.stop();
  }
  return { ready: catalog.ready, deposed, end };
}

export async function startEngine(platform: Platform, log: Log): Promise<Engine> {
  let term = startTerm(platform, log);
  const { ready } = await term;
  let stopping: Promise<void> | undefined;

  // A process that was frozen for long enough finds its lease taken. If that was only by a command, it carries on.
  async function keepLeading(): Promise<never> {
    for (;;) {
      const { deposed, end } = await term;
      await deposed;
      if (stopping) return new Promise(() => {});
      log("The scheduler was silent for too long and lost its lease. Its running tasks are stopped.");
      term = end(AbortSignal.abort()).then(() => startTerm(platform, log));
    }
  }

  async function stop(hurry: AbortSignal | undefined): Promise<void> {
    const grace = new AbortController();
    const timer = setTimeout(() => grace.abort(), platform.settings.graceTime);
    const current = await term.catch(() => undefined);
    await current?.end(AbortSignal.any([grace.signal, ...(hurry ? [hurry] : [])]));
    clearTimeout(timer);
  }

  return { ready, failed: keepLeading(), stop: (hurry) => (stopping ??= stop(hurry)) };
}

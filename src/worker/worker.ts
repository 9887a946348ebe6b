// Runs the attempts whose tickets it is given: claims each, renews its lease, and delivers its outcome.
import { randomBytes } from "node:crypto";
import { rm } from "node:fs/promises";
import { hostname } from "node:os";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import type { Ending } from "../executors/carrier.js";
import type { Executor } from "../executors/executor.js";
import { createLocalExecutor, logRefOf, NO_LOG } from "../executors/local.js";
import { readTicket } from "../executors/tickets.js";
import { Refusal } from "../model/errors.js";
import { type Job, STARTING_AGAIN } from "../model/jobs.js";
import type { Details } from "../model/records.js";
import { createRuntimes } from "../runtimes/all.js";
import type { Bundle, LogWriter } from "../runtimes/runtime.js";
import { failed } from "../runtimes/stops.js";
import { temporaryFolder } from "../runtimes/temporary-folder.js";
import { apiUrlsOf, type Environment, taskEnvironment } from "../settings/load.js";
import type { Settings } from "../settings/schema.js";
import { pause, repeat, sparingly } from "../timing.js";
import { WorkerApi } from "./api.js";
import { batched } from "./batched.js";
import { type Line, remoteBundle, remoteLog, remoteService } from "./remote-service.js";
import type { Watchdog } from "./watchdog.js";

const RENEW_MS = 1000;
const RENEW_TIMEOUT_MS = 3000;
/** With this many attempts in hand, a request waits a moment for others to share it and its commit. */
const BUSY = { attempts: 3, gatherMs: 8 };
const GUARD_MS = 250;
/** This long before a lease runs out its job is told to stop, then killed; failing that, the whole worker is. */
const STOP_MARGIN_MS = 4000;
const KILL_MARGIN_MS = 2500;
const WATCHDOG_MARGIN_MS = 1000;

interface Held extends Line {
  timeoutMs: number;
  /** By this machine's steady clock, counted from before the last renewal was sent. */
  expiresAt: number;
  /** While its processes run. */
  job?: Job;
  log?: Required<LogWriter>;
  details?: Details;
  detailsSent?: Details;
  folder?: string;
  /** It only waits, and another worker can go on with that. */
  handBack?: boolean;
  hangUp(): void;
}

type Update = { ticket: string; details?: Details; outcome?: Ending };

export class Worker {
  readonly name = `${hostname()}-${process.pid}-${randomBytes(2).toString("hex")}`;
  /** Whether the API answered last time. */
  connected = false;
  private readonly api: WorkerApi;
  private readonly warn: (message: string) => void;
  private readonly cache = temporaryFolder("millrace-worker-");
  private readonly executor: Executor;
  private readonly held = new Map<string, Held>();
  private readonly working = new Set<Promise<void>>();
  private readonly closing = new AbortController();
  private readonly guard = setInterval(() => this.stopExpiring(), GUARD_MS);
  private readonly stopRenewing: () => Promise<void>;
  private armed = false;
  private draining = false;

  private readonly gather = (): Promise<unknown> =>
    this.held.size < BUSY.attempts ? new Promise(setImmediate) : pause(BUSY.gatherMs);
  private readonly claim = batched(async (tickets: [string, ...string[]]) => {
    const request = { path: "claim", ticket: tickets[0], body: tickets, signal: this.closing.signal };
    return this.api.send(request, async (response, sentAt) => ({ jobs: (await json(response)) as Job[], sentAt }));
  }, this.gather);
  private readonly deliver = batched(
    (updates: [Update, ...Update[]]) =>
      this.api.call({ path: "update", ticket: updates[0].ticket, body: updates, signal: this.closing.signal }),
    this.gather,
    ({ outcome }) => (outcome?.kind === "success" && outcome.value?.text.length) || 0,
  );

  constructor(
    settings: Settings,
    environment: Environment,
    private readonly options: { log(message: string): void; watchdog?: Watchdog; onContact?(): void },
  ) {
    this.warn = sparingly(options.log);
    this.api = new WorkerApi(apiUrlsOf(settings), this.name, this.warn);
    const heldFor = (job: Job): Held => this.held.get(job.token) as Held;
    this.executor = createLocalExecutor({
      runtimes: createRuntimes({
        dagsFolder: settings.dagsFolder,
        cacheFolder: this.cache.path,
        environment: taskEnvironment(environment),
        parseTimeoutMs: settings.parseTimeout,
        python: settings.python,
        loadBundle: (hash) => this.loadBundle(hash),
      }),
      serviceFor: (job) => this.serviceFor(heldFor(job), job),
      logFor(job) {
        if (!logRefOf(job)) return NO_LOG;
        const log = remoteLog(heldFor(job));
        heldFor(job).log = log;
        // It is flushed later, so that the job counts as ended here as soon as its processes are gone.
        return { write: (stream, text) => log.write(stream, text), close() {} };
      },
    });
    this.stopRenewing = repeat(
      RENEW_MS,
      () => this.renew(),
      (error) => {
        this.connected = false;
        if (error instanceof Refusal) this.warn(error.message);
      },
    );
  }

  get running(): number {
    return this.held.size;
  }

  /** Resolves once its outcome is stored, or it has turned out not to be this worker's. It never rejects. */
  run(ticket: string): Promise<void> {
    const { token, timeoutMs } = readTicket(ticket);
    if (this.held.has(token) || this.closing.signal.aborted) return Promise.resolve();
    const line = new AbortController();
    const held: Held = {
      api: this.api,
      ticket,
      timeoutMs,
      expiresAt: 0,
      signal: line.signal,
      hangUp: () => line.abort(),
    };
    this.held.set(token, held);
    const work = this.carryOut(token, held)
      .catch((error: Error) => this.warn(`An attempt was dropped: ${error.message}`))
      .finally(async () => {
        this.held.delete(token);
        if (held.folder) await rm(held.folder, { recursive: true, force: true }).catch(() => {});
        this.working.delete(work);
      });
    this.working.add(work);
    return work;
  }

  /** Resolves once nothing is held. Deferred tasks are left to other workers. */
  async drain(): Promise<void> {
    this.draining = true;
    while (this.working.size > 0) await Promise.all(this.working);
  }

  /** Kills what still runs. It may report that for as long as `reportMs`. */
  async close(reportMs: number): Promise<void> {
    const hangUp = (): void => {
      this.closing.abort();
      for (const held of this.held.values()) held.hangUp();
    };
    const timer = setTimeout(hangUp, reportMs);
    if (reportMs === 0) hangUp();
    await this.executor.close();
    await this.drain();
    clearTimeout(timer);
    hangUp();
    clearInterval(this.guard);
    await this.stopRenewing();
    this.options.watchdog?.close();
    this.cache.remove();
  }

  private async carryOut(token: string, held: Held): Promise<void> {
    const { jobs, sentAt } = await this.claim(held.ticket);
    const job = jobs.find((one) => one.token === token);
    if (!job) return;
    held.expiresAt = Math.max(held.expiresAt, sentAt + held.timeoutMs);
    const late = held.expiresAt - performance.now() < STOP_MARGIN_MS;
    const outcome: Ending = late ? { kind: "returned" } : await this.execute(held, job);
    await held.log?.flush();
    await this.deliver({ ticket: held.ticket, details: held.details, outcome });
  }

  private async execute(held: Held, job: Job): Promise<Ending> {
    held.job = job;
    if (!this.armed) this.armWatchdog();
    try {
      return await new Promise<Ending>((resolve) => {
        let ending: Ending;
        this.executor.start(job, {
          settled(_, outcome) {
            ending = held.handBack && outcome.kind === "failure" ? { kind: "returned" } : outcome;
          },
          exited: () => resolve(ending),
        });
      });
    } catch (error) {
      return failed({ name: "Interrupted", message: `It could not be started: ${(error as Error).message}` });
    } finally {
      held.job = undefined;
    }
  }

  private serviceFor(held: Held, job: Job): ReturnType<typeof remoteService> {
    return remoteService(held, {
      folder: () => (held.folder ??= join(this.cache.path, "files", job.token)),
      describe(details) {
        held.details = { ...held.details, ...details };
      },
    });
  }

  /** The jobs of a version share one loading, which must not fail because the one that asked was cancelled. */
  private async loadBundle(hash: string, refused = new Set<Held>()): Promise<Bundle> {
    const next = (): Held | undefined =>
      [...this.held.values()].find((held) => held.job?.code?.bundle === hash && !refused.has(held));
    const held = next();
    if (!held) throw new Error("No job needs it any more.");
    refused.add(held);
    return remoteBundle(held, hash).catch((error) => (next() ? this.loadBundle(hash, refused) : Promise.reject(error)));
  }

  private async renew(): Promise<void> {
    const asked = [...this.held].map(([token, held]) => ({ token, held, claimed: held.expiresAt > 0 }));
    const tickets = asked.map(({ held }) => held.ticket);
    const request = { path: tickets.length > 0 ? "renew" : "ping", ticket: tickets[0], body: tickets };
    const sentAt = performance.now();
    const kept = await this.api.tryOnce(
      { ...request, timeoutMs: RENEW_TIMEOUT_MS, signal: this.closing.signal },
      async (response) => new Map((await json(response)) as [string, string | null][]),
    );
    for (const { token, held, claimed } of asked) {
      const cancel = kept.get(token);
      if (cancel !== undefined) held.expiresAt = Math.max(held.expiresAt, sentAt + held.timeoutMs);
      if (cancel) this.executor.cancel(token, cancel);
      if (cancel === undefined && claimed) {
        const waits = held.job?.kind === "trigger";
        this.executor.cancel(token, waits ? STARTING_AGAIN : "It is no longer this worker's to run.");
        this.executor.kill(token);
        held.hangUp();
      } else if (held.job && held.details !== held.detailsSent) {
        held.detailsSent = held.details;
        this.deliver({ ticket: held.ticket, details: held.details }).catch(() => {});
      }
    }
    this.armWatchdog();
    if (this.connected) return;
    this.connected = true;
    this.options.onContact?.();
  }

  private stopExpiring(): void {
    for (const [token, held] of this.held) {
      const waits = held.job?.kind === "trigger";
      const expiring = held.job && held.expiresAt - performance.now() < STOP_MARGIN_MS;
      if (!expiring && !(waits && this.draining)) continue;
      held.handBack = waits;
      const cutOff = `The worker ${this.name} lost contact with the API, and stopped this try.`;
      this.executor.cancel(token, waits ? STARTING_AGAIN : cutOff);
      if (held.expiresAt - performance.now() < KILL_MARGIN_MS) this.executor.kill(token);
    }
    if (this.armed) this.armWatchdog();
  }

  private armWatchdog(): void {
    let first = Number.POSITIVE_INFINITY;
    for (const { job, expiresAt } of this.held.values()) if (job) first = Math.min(first, expiresAt);
    if (this.armed || Number.isFinite(first))
      this.options.watchdog?.allow(first - WATCHDOG_MARGIN_MS - performance.now());
    this.armed = Number.isFinite(first);
  }
}

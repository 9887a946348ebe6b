// The runner process. It runs one job at a time, and a job is over only when the event loop has emptied: so none of
// its output, callbacks or errors can arrive during the next one.
import { getEventListeners } from "node:events";
import type { Outcome } from "../../../model/jobs.js";
import { type Context, provideContext } from "../../../sdk/context.js";
import type { DagDefinition } from "../../../sdk/definition.js";
import { Masker } from "../../../values/masking.js";
import { learnFromJob, maskedService } from "../../masked-job.js";
import { outcomeOfError } from "../execute/endings.js";
import type { ListCache } from "../execute/inputs.js";
import { changedSinceParsing, type ExecuteOptions, executeJob } from "../execute.js";
import { loadDags } from "../load.js";
import { Channel, report } from "./channel.js";
import { hasLeaked } from "./leaks.js";
import { acceptChanges, killDetached, leftRunning, processChanged, watchForLeftovers } from "./leftovers.js";
import { type Order, sharedClock, type Work } from "./protocol.js";
import { wasSilent } from "./silence.js";

/** How long an aborted job has for its own `finally` blocks, before its clean-ups are run. */
const ABORT_PATIENCE_MS = 500;
/** How long a job's connections and short timers may take to end after the job has. */
const WIND_DOWN_MS = 100;
/** It is counted in steps, so that one stall of the whole process does not use it up. */
const WIND_DOWN_STEPS = 4;
/** Modules cannot be unloaded, so a runner that has loaded this many versions makes way for a new one. */
const MAX_BUNDLES = 500;
/** Every secret that a runner has seen is looked for in all later output. */
const MAX_KEPT_SECRETS = 1000;

const NEVER_SETTLES = "The task waits for a promise that can never settle: nothing is left that could resolve it.";

const bundles = new Map<string, Map<string, DagDefinition>>();
const masker = new Masker();
const lists: ListCache = new Map();
let current: RunningJob | undefined;
let batch: (Order & { type: "run" })["batch"];

class RunningJob implements ExecuteOptions {
  readonly service = service;
  readonly masker = masker;
  readonly scratchFolder = process.argv[2] as string;
  readonly lists = lists;
  readonly abandoned: Promise<never>;
  context: Context | undefined;
  private abandon: (error: unknown) => void = () => {};
  private controller: AbortController | undefined;
  private patience: NodeJS.Timeout | undefined;
  private outcome: Outcome | undefined;
  /** From an error that nothing caught. */
  private strayOutcome: Outcome | undefined;
  private startedAt = performance.now();
  private ms = 0;
  private windDownSteps = 0;
  private spent = false;
  private dedicated = false;

  constructor(readonly work: Work) {
    this.abandoned = new Promise((_, reject) => {
      this.abandon = reject;
    });
  }

  get signal(): AbortSignal {
    this.controller ??= new AbortController();
    return this.controller.signal;
  }

  mask(secret: string): void {
    masker.add(secret);
    report({ type: "secret", secret });
  }

  withContext<T>(context: Context, work: () => T): T {
    this.context = context;
    return work();
  }

  onStart(): void {
    this.controller?.signal.throwIfAborted();
    this.startedAt = performance.now();
    if (this.work.announce) report({ type: "started" });
  }

  async run(): Promise<void> {
    const { job, folder } = this.work;
    learnFromJob(job, masker);
    try {
      const dags = folder === undefined ? undefined : (bundles.get(folder) ?? (await this.load(folder)));
      const definition = job.code ? dags?.get(job.code.dagId) : undefined;
      if (job.code && !definition) throw changedSinceParsing(`the DAG "${job.code.dagId}"`, job.code.file);
      this.outcome = await executeJob(job, definition, this);
    } catch (error) {
      this.spent = true;
      this.outcome = outcomeOfError(error, masker);
    }
    this.ms = performance.now() - this.startedAt;
    clearTimeout(this.patience);
    windDown.refresh();
  }

  abort(reason: unknown): void {
    this.spent = true;
    if (this.outcome || this.signal.aborted) return;
    this.patience = setTimeout(() => this.abandon(reason), ABORT_PATIENCE_MS);
    this.controller?.abort(reason);
  }

  onStrayError(error: unknown): void {
    this.strayOutcome ??= outcomeOfError(error, masker);
    this.abort(error);
    this.abandon(error);
  }

  onEmptyLoop(): void {
    if (this.outcome) {
      this.finish(this.outcome, leftRunning());
    } else if (this.controller && !this.signal.aborted && getEventListeners(this.signal, "abort").length > 0) {
      channel.keepAlive(true);
    } else if (this.spent) {
      this.finish(outcomeOfError(new Error(NEVER_SETTLES), masker), undefined);
    } else {
      setImmediate(() => this.onStrayError(new Error(NEVER_SETTLES)));
    }
  }

  onWindDownStep(): void {
    if (!this.outcome) return;
    // Output that is still queued belongs to the job.
    const writing = process.stdout.writableLength + process.stderr.writableLength > 0;
    if (writing || ++this.windDownSteps < WIND_DOWN_STEPS) windDown.refresh();
    else this.finish(this.outcome, leftRunning() ?? "a timer, a connection or other work");
  }

  private async load(folder: string): Promise<Map<string, DagDefinition>> {
    const dags = await Promise.race([loadDags(folder), this.abandoned]);
    bundles.set(folder, dags);
    this.dedicated = acceptChanges();
    this.spent ||= bundles.size >= MAX_BUNDLES;
    return dags;
  }

  private finish(outcome: Outcome, leftover: string | undefined): void {
    const { ms, dedicated } = this;
    const bloated = masker.size > MAX_KEPT_SECRETS || hasLeaked();
    const spent = this.spent || leftover !== undefined || bloated || processChanged();
    const undisturbed = this.patience === undefined;
    const silent = !spent && wasSilent();
    const next = silent ? batch?.rest.shift() : undefined;
    const ending = { outcome: this.strayOutcome ?? outcome, ms, undisturbed, spent, leftover, dedicated };
    report({ type: "done", ...ending, silent, goesOn: next !== undefined });
    goOn(next);
  }
}

function goOn(next: Work | undefined): void {
  const job = next && batch && sharedClock() < batch.startBy ? new RunningJob(next) : undefined;
  current = job;
  channel.keepAlive(!job);
  // The event loop must turn once more, or Node would exit when the job has ended.
  if (job) setImmediate(() => job.run());
  else if (next) report({ type: "late" });
}

function endWithServer(): void {
  killDetached();
  process.kill(-process.pid, "SIGKILL");
}

const channel = new Channel((order) => {
  if (order.type === "abort" && order.token !== current?.work.job.token) {
    // It may be for a job that waits in the batch, and must not start.
    batch = undefined;
    return;
  }
  channel.keepAlive(false);
  if (order.type === "abort") return current?.abort(new DOMException(order.message, order.name));
  batch = order.batch;
  current = new RunningJob(order.work);
  void current.run();
}, endWithServer);
const service = maskedService(channel.service, masker);
const windDown = setTimeout(() => current?.onWindDownStep(), WIND_DOWN_MS / WIND_DOWN_STEPS).unref();

function onStrayError(error: unknown): void {
  if (current) current.onStrayError(error);
  else process.exit(1);
}

// Node would queue what a full pipe does not take: without bound in a loop, and to be lost in a crash.
for (const stream of [process.stdout, process.stderr]) {
  (stream as unknown as { _handle: { setBlocking(blocking: boolean): void } })._handle.setBlocking(true);
}
process.on("uncaughtException", onStrayError).on("unhandledRejection", onStrayError).on("exit", killDetached);
process.on("beforeExit", () => (current ? current.onEmptyLoop() : channel.keepAlive(true)));
Error.stackTraceLimit = 50;
provideContext(() => current?.context);
watchForLeftovers();
report({ type: "ready" });

// The loop: take events, run a step, then carry out its effects. It commits at once when idle, and whatever arrives
// during one commit shares the next.
import { EventEmitter } from "node:events";
import type { Executor, Fleet, FleetReports } from "../executors/executor.js";
import { adoptCallback, lost } from "../kernel/attempts.js";
import { clockWasSetBack } from "../kernel/clock.js";
import type { Effect } from "../kernel/effects.js";
import { failLostAttempts, isRestless, restore } from "../kernel/kernel.js";
import type { KernelOptions } from "../kernel/state.js";
import type { Changes } from "../model/changes.js";
import type { Submit } from "../model/commands.js";
import { Refusal } from "../model/errors.js";
import type { Details } from "../model/records.js";
import { listAttempts } from "../store/attempts.js";
import { LeaseLost, releaseLease, renewLease } from "../store/lease.js";
import { type JobSources, jobFor, resultsIn } from "./dispatch.js";
import { Inbox } from "./inbox.js";
import { BEAT_MS } from "./lease.js";
import { ledgerOf } from "./ledger.js";
import type { Desk } from "./recall.js";
import { type Reply, resultOf } from "./reply.js";
import { type Event, step, takeBatch } from "./step.js";

/** What a task says about itself is not worth a commit of its own for this long. */
const DETAILS_DELAY_MS = 200;
const RECOVERY_DELAY_MS = 1000;
/** Less than this is drift. */
const CLOCK_STEP_MS = 1000;

export interface SchedulerOptions extends JobSources, Omit<KernelOptions, "newToken" | "workerSlots"> {
  epoch: number;
  /** With neither of these, commands are applied and nothing is started. */
  executor?: Executor;
  fleet?: Fleet;
  /** Whether to move the clock on to the next timer when nothing runs. */
  skipsWaits?(): boolean;
}

type Queued = Event & { resolve?(reply: Reply): void; reject?(error: unknown): void };

interface Happenings {
  commit: [Changes];
  /** The queue is empty. */
  rest: [];
  /** A step failed and will be tried again, as when the disk is full. */
  trouble: [Error];
  /** The lease was renewed. */
  beat: [];
  /** It has stopped for good. */
  deposed: [LeaseLost];
}

export class Scheduler extends EventEmitter<Happenings> {
  private desk: Desk | undefined;
  private queue: Queued[] = [];
  /** Tokens that were handed to the executor, until their exit is committed. */
  private readonly handedOut = new Set<string>();
  private readonly inbox: Inbox;
  private tokens = 0;
  private clockOffset = 0;
  /** The clock's time less the process's own, which nobody can set. */
  private clockLead = Date.now() - performance.now();
  private phase: "running" | "draining" | "stopped" = "running";
  private turning: Promise<void> | undefined;
  private woken = false;
  private inboxDue = true;
  private beatAt = performance.now() + BEAT_MS;
  private alarm: { at: number; timer: NodeJS.Timeout } | undefined;

  private readonly reports: FleetReports = {
    settled: (token, outcome) => this.post({ kind: "settled", token, outcome }),
    exited: (token) => this.post({ kind: "exited", token }),
    returned: (token) => this.post({ kind: "returned", token }),
    described: (token, details) => this.describe(token, details),
    resized: () => this.wake(),
  };

  constructor(private readonly options: SchedulerOptions) {
    super();
    this.inbox = new Inbox(options);
    options.fleet?.watch(this.reports);
    this.wake();
  }

  readonly submit: Submit = async (name, input) => {
    if (this.phase === "stopped") throw new Refusal("conflict", "The scheduler has stopped.");
    const reply = await new Promise<Reply>((resolve, reject) =>
      this.post({ kind: "command", name, input, resolve, reject }),
    );
    return resultOf(reply) as never;
  };

  describe(token: string, details: Details): void {
    this.queue.push({ kind: "described", token, details });
    this.setAlarm(performance.now() + DETAILS_DELAY_MS);
  }

  checkInbox(): void {
    this.inboxDue = true;
    this.wake();
  }

  /** Jobs of this process that have been started and have not exited. */
  get running(): number {
    return this.handedOut.size;
  }

  /** Whether a job runs that is worth waiting for. A trigger only waits, and is simply started again. */
  get busy(): boolean {
    return [...this.handedOut].some((token) => this.desk?.state.attempts.get(token)?.purpose.kind !== "trigger");
  }

  get stopped(): boolean {
    return this.phase === "stopped";
  }

  /** Starts nothing more. Reports and commands are still taken. */
  drain(): void {
    if (this.phase === "running") this.phase = "draining";
  }

  /** Commits what has arrived, and gives up the lease. */
  async stop(): Promise<void> {
    this.drain();
    this.wake();
    await this.turning;
    this.halt(new Refusal("conflict", "The scheduler has stopped."));
    await releaseLease(this.options.database, this.options.epoch);
  }

  private get now(): number {
    return Date.now() + this.clockOffset;
  }

  private get starting(): boolean {
    return this.phase === "running" && (this.options.executor ?? this.options.fleet) !== undefined;
  }

  private post(event: Queued): void {
    this.queue.push(event);
    this.wake();
  }

  private wake(): void {
    this.woken = true;
    if (this.phase !== "stopped") this.turning ??= this.turnWhileWoken();
  }

  private async turnWhileWoken(): Promise<void> {
    while (this.woken && this.phase !== "stopped") {
      // Lets the reports that arrived together share a commit, and the API be served between steps.
      await new Promise(setImmediate);
      this.woken = false;
      await this.turn();
    }
    this.turning = undefined;
  }

  private async turn(): Promise<void> {
    let batch: Queued[] = [];
    try {
      this.desk ??= await this.restore();
      if (this.inboxDue || performance.now() >= this.beatAt) await this.keepHouse();
      this.watchClock(this.desk);
      batch = takeBatch(this.queue);
      const { changes, effects, handover } = await step(this.desk, batch, { now: this.now, starting: this.starting });
      for (const event of batch.splice(0)) this.conclude(event);
      if (handover) this.options.fleet?.offer(handover.begun);
      else await this.perform(effects, changes);
      if (!changes.isEmpty) this.emit("commit", changes);
      this.planNextTurn(this.desk);
    } catch (error) {
      this.recover(error as Error, batch);
    }
  }

  private async restore(): Promise<Desk> {
    const { database, cipher, epoch, executor, fleet } = this.options;
    const ledger = ledgerOf(database, cipher, epoch, fleet !== undefined);
    const newToken = (): string => `${epoch}.${++this.tokens}`;
    const snapshot = await ledger.snapshot();
    const state = restore(snapshot, { ...this.options, newToken, workerSlots: fleet?.slots }, this.now);
    if (executor) failLostAttempts(state, this.handedOut);
    if (fleet) {
      const attempts = await listAttempts(database);
      const callbacks = new Map(snapshot.callbacks.map((callback) => [callback.id, callback]));
      for (const { token, callback_id } of attempts) {
        const callback = callbacks.get(callback_id ?? -1);
        if (callback) adoptCallback(state, callback, token);
      }
      const kinds = new Map(attempts.map(({ token, kind }) => [token, kind]));
      failLostAttempts(state, new Set(kinds.keys()), kinds);
    }
    return { state, ledger };
  }

  private watchClock({ state }: Desk): void {
    const lead = Date.now() - performance.now();
    if (this.clockLead - lead > CLOCK_STEP_MS) clockWasSetBack(state, Math.round(this.clockLead - lead));
    this.clockLead = lead;
  }

  private async keepHouse(): Promise<void> {
    const { database, epoch } = this.options;
    if (performance.now() >= this.beatAt) {
      await renewLease(database, epoch);
      this.beatAt = performance.now() + BEAT_MS;
      this.emit("beat");
    }
    this.inboxDue = false;
    for (const command of await this.inbox.take()) this.queue.push(command);
  }

  private conclude(event: Queued): void {
    if (event.kind === "exited") this.handedOut.delete(event.token);
    if (event.kind !== "command") return;
    if (event.row !== undefined) this.inbox.answered(event.row);
    event.resolve?.(event.reply as Reply);
  }

  // Only after the commit: a task that ran without a recorded attempt could run twice.
  private async perform(effects: Effect[], changes: Changes): Promise<void> {
    const { executor } = this.options;
    const results = resultsIn(changes);
    for (const effect of effects) {
      if (effect.kind === "cancel") {
        executor?.cancel(effect.token, effect.reason);
        continue;
      }
      this.handedOut.add(effect.token);
      try {
        executor?.start(await jobFor(this.options, effect, results), this.reports);
      } catch (error) {
        this.reports.settled(effect.token, lost(`It could not be started: ${(error as Error).message}`));
        this.reports.exited(effect.token);
      }
    }
  }

  private planNextTurn({ state }: Desk): void {
    const next = this.starting ? state.timers.next : undefined;
    const skipping = this.options.skipsWaits?.() && next !== undefined && this.running === 0;
    if (this.queue.length > 0 || (this.starting && isRestless(state))) {
      this.woken = true;
      return;
    }
    this.emit("rest");
    if (skipping && this.queue.length === 0) this.clockOffset += Math.max(0, next - this.now);
    this.setAlarm(Math.min(this.beatAt, performance.now() + ((next ?? Number.POSITIVE_INFINITY) - this.now)));
  }

  private setAlarm(at: number): void {
    // A wake-up that comes early is harmless, and moving the timer at every step is not free.
    if (this.phase === "stopped" || (this.alarm && this.alarm.at <= at + 1)) return;
    clearTimeout(this.alarm?.timer);
    const ring = (): void => {
      this.alarm = undefined;
      this.wake();
    };
    this.alarm = { at, timer: setTimeout(ring, Math.ceil(at - performance.now())) };
  }

  /** Nothing of the failed step holds. Reports are applied again to restored memory; commands get the error. */
  private recover(error: Error, batch: Queued[]): void {
    this.desk = undefined;
    this.queue = [...batch, ...this.queue];
    if (error instanceof LeaseLost) {
      this.halt(error);
      this.emit("deposed", error);
      return;
    }
    this.rejectCommands(error);
    this.woken = false;
    this.emit("trouble", error);
    this.setAlarm(performance.now() + RECOVERY_DELAY_MS);
  }

  private rejectCommands(error: Error): void {
    for (const event of this.queue) event.reject?.(error);
    this.queue = this.queue.filter((event) => event.kind !== "command");
    this.inbox.putBack(error);
    this.inboxDue = true;
  }

  private halt(error: Error): void {
    this.phase = "stopped";
    clearTimeout(this.alarm?.timer);
    this.rejectCommands(error);
  }
}

import type { Readable, Writable } from "node:stream";
import { installed } from "../../../installation.js";
import type { Job, Outcome } from "../../../model/jobs.js";
import { Masker } from "../../../values/masking.js";
import { afterPendingInput, JobOutput } from "../../job-output.js";
import { learnFromJob, maskedService, maskOutcome } from "../../masked-job.js";
import type { JobHost, RuntimeOptions } from "../../runtime.js";
import { newScratchFolder, removeScratch } from "../../scratch.js";
import { cancelled, failed, type Stop, startTimer, timedOut } from "../../stops.js";
import { SupervisedProcess } from "../../supervised-process.js";
import { isUnpacked } from "../unpack.js";
import { type Done, encodeMessage, lineReader, ORDERS, type Order, REPORTS, type Report } from "./protocol.js";

/** Between aborting a job's signal and killing its processes. */
const KILL_AFTER_MS = 1000;
// A runner empties its event loop after every job. Node then waits for V8's background work, and can deadlock with a
// background compilation that in turn waits for a garbage collection.
const NODE_FLAGS = ["--no-concurrent-recompilation"];

export interface Assignment {
  job: Job;
  host: JobHost;
  /** Of the unpacked bundle. */
  folder?: string;
  runner?: Runner;
}

export interface RunnerEvents {
  /** It can take a job: its first or, with `done`, its next. */
  free(runner: Runner, last?: { job: Job; done: Done }): void;
  /** All of the job's output is written, and nothing of it runs. */
  finished(assignment: Assignment, outcome: Outcome): void;
  /** It has not taken the job, since the job's folder is no longer there. */
  declined(assignment: Assignment): void;
  /** `startFailure` is given if it never became ready. */
  gone(runner: Runner, startFailure?: Outcome): void;
}

interface Current {
  assignment: Assignment;
  output?: JobOutput;
  stop?: Stop;
  done?: Done;
  clearTimer?: () => void;
  outOfMemory?: boolean;
}

/** The pool's handle on one runner process. */
export class Runner {
  /** Resolves when the process, its descendants and its scratch files are gone. */
  readonly closed: Promise<void>;
  /** When it was forked, or last began or ended a job. */
  since = performance.now();
  state: "starting" | "idle" | "loading" | "running" | "retired" = "starting";
  private readonly process: SupervisedProcess;
  private readonly masker = new Masker();
  private readonly loaded = new Set<string | undefined>();
  private current: Current | undefined;
  private startOutput = "";

  constructor(
    private readonly options: RuntimeOptions,
    private readonly events: RunnerEvents,
  ) {
    const scratch = newScratchFolder(options.cacheFolder);
    const script = installed("dist/runtimes/node/run/child.js");
    this.process = new SupervisedProcess(process.execPath, [...NODE_FLAGS, script, scratch], {
      env: options.environment,
      stdio: ["ignore", "pipe", "pipe", "pipe", "pipe"],
    });
    const listen = (descriptor: number, take: (chunk: string) => void): unknown =>
      (this.process.child.stdio?.[descriptor] as Readable | undefined)?.setEncoding("utf8").on("data", take);
    listen(1, (chunk) => this.onOutput("stdout", chunk));
    listen(2, (chunk) => this.onOutput("stderr", chunk));
    listen(
      REPORTS,
      lineReader((line) => this.onLine(line)),
    );
    this.closed = this.process.ended.then(async (ending) => {
      this.onEnded(ending);
      await removeScratch(scratch);
    });
  }

  get job(): Job | undefined {
    return this.current?.assignment.job;
  }

  start(assignment: Assignment): void {
    const { job, folder } = assignment;
    const loading = !this.loaded.has(folder);
    if (loading && folder !== undefined && !isUnpacked(folder)) {
      this.events.declined(assignment);
      this.becomeFree();
      return;
    }
    assignment.runner = this;
    this.current = { assignment };
    this.enter(loading ? "loading" : "running");
    learnFromJob(job, this.masker);
    this.send({ type: "run", job, folder, announce: loading || job.timeoutMs !== undefined });
    if (!loading) return;
    this.loaded.add(folder);
    const limit = this.options.parseTimeoutMs;
    this.setTimer(this.current, limit, () => this.stop(timedOut(`Loading ${job.code?.file ?? "the job"}`, limit)));
  }

  cancel(reason: string): void {
    this.stop(cancelled(reason));
  }

  /** Kills it at once. A job that it is running fails with `stop`. */
  retire(stop?: Stop): void {
    if (this.current && !this.current.done) this.current.stop ??= stop;
    this.state = "retired";
    this.process.kill();
  }

  private stop(stop: Stop): void {
    const { current } = this;
    if (!current || current.stop || current.done) return;
    current.stop = stop;
    this.send({ type: "abort", ...stop });
    this.setTimer(current, KILL_AFTER_MS, () => this.retire());
  }

  private setTimer(current: Current, ms: number, expire: () => void): void {
    current.clearTimer?.();
    current.clearTimer = startTimer(ms, expire);
  }

  private enter(state: "idle" | "loading" | "running"): void {
    if (this.state !== "retired") this.state = state;
    this.since = performance.now();
  }

  private send(order: Order): void {
    (this.process.child.stdio[ORDERS] as Writable).write(encodeMessage(order));
  }

  private onOutput(stream: "stdout" | "stderr", chunk: string): void {
    const { current } = this;
    if (current) {
      current.output ??= new JobOutput(current.assignment.host.log, this.masker);
      current.output.write(stream, chunk);
      current.outOfMemory ||= stream === "stderr" && chunk.includes("JavaScript heap out of memory");
    } else if (this.loaded.size === 0) {
      this.startOutput = (this.startOutput + chunk).slice(-2000);
    } else {
      // Something that an earlier job left is still at work.
      this.retire();
    }
  }

  private onLine(line: string): void {
    let report: Report;
    try {
      report = JSON.parse(line);
    } catch {
      this.retire({
        name: "ProcessEnded",
        message: `The task wrote to file descriptor ${REPORTS}, which is Millrace's.`,
      });
      return;
    }
    if (report.type === "secret") this.masker.add(report.secret);
    else if (report.type === "session") this.process[report.live ? "adopt" : "release"](report.id);
    else if (this.current) this.onJobReport(this.current, report);
    else if (report.type === "ready" && this.state === "starting") this.becomeFree();
  }

  private onJobReport(current: Current, report: Report): void {
    const { job, host } = current.assignment;
    if (report.type === "done") {
      this.onDone(current, report);
    } else if (report.type === "describe") {
      maskedService(host.service, this.masker).describe(report.details);
    } else if (report.type === "call") {
      void this.answer(current, report);
    } else if (report.type === "started" && !current.stop) {
      const limit = job.timeoutMs;
      current.clearTimer?.();
      if (limit !== undefined) this.setTimer(current, limit, () => this.stop(timedOut(`The ${job.kind}`, limit)));
      this.enter("running");
    }
  }

  private async answer(current: Current, { id, method, parameters }: Report & { type: "call" }): Promise<void> {
    try {
      const service = maskedService(current.assignment.host.service, this.masker);
      this.send({ type: "reply", id, result: await Reflect.apply(service[method], service, parameters) });
    } catch (error) {
      this.send({ type: "reply", id, error: error instanceof Error ? error.message : String(error) });
    }
  }

  private onDone(current: Current, done: Done): void {
    const { job } = current.assignment;
    current.done = done;
    current.clearTimer?.();
    if (done.spent || current.stop || (job.kind === "task" && job.isolation === "fresh")) this.retire();
    // Only what the job left behind ran past the limit.
    if (job.timeoutMs !== undefined && done.undisturbed && done.ms <= job.timeoutMs) current.stop = undefined;
    // The job's output was written before this report, but on other pipes.
    afterPendingInput(() => {
      if (this.state === "retired") return;
      this.finish(current, done.outcome);
      this.becomeFree({ job, done });
    });
  }

  private becomeFree(last?: { job: Job; done: Done }): void {
    this.enter("idle");
    if (this.state === "idle") this.events.free(this, last);
  }

  private onEnded(ending: string): void {
    const { current, state } = this;
    this.state = "retired";
    const startFailure = { name: "ProcessEnded", message: `A new runner ${ending}. ${this.startOutput}`.trim() };
    this.events.gone(this, state === "starting" ? failed(startFailure) : undefined);
    if (!current) return;
    current.clearTimer?.();
    const cause = current.outOfMemory ? "ran out of memory" : ending;
    const crash = { name: "ProcessEnded", message: `The ${current.assignment.job.kind}'s process ${cause}.` };
    this.finish(current, current.done && !current.stop ? current.done.outcome : failed(current.stop ?? crash));
  }

  private finish({ assignment, output, done, stop }: Current, outcome: Outcome): void {
    this.current = undefined;
    assignment.runner = undefined;
    output?.end();
    if (done?.leftover && !stop && outcome.kind !== "failure") {
      const notice = `The ${assignment.job.kind} ended with ${done.leftover} still running, which was stopped.\n`;
      assignment.host.log.write("system", notice);
    }
    this.events.finished(assignment, maskOutcome(outcome, this.masker));
  }
}

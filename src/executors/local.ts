import { failureText } from "../model/failure-text.js";
import type { Job, LogRef } from "../model/jobs.js";
import type { Execution, LogWriter, Runtime, TaskService } from "../runtimes/runtime.js";
import type { Executor } from "./executor.js";

export interface LocalExecutorOptions {
  runtimes: Pick<Runtime, "name" | "run" | "close">[];
  serviceFor(job: Job): TaskService;
  logFor(job: Job): LogWriter;
}

export const NO_LOG: LogWriter = { write() {}, close() {} };

/** Where a job's output is kept. Parsing params has no log: its error is the run's. */
export function logRefOf(job: Job): LogRef | undefined {
  if (job.kind === "callback") return { callbackId: job.callback.id };
  if (job.kind === "trigger") return { ...job.instance, tryNumber: job.tryNumber };
  if (job.kind === "params") return undefined;
  return { runKey: job.run.key, taskId: job.taskId, mapIndex: job.mapIndex, tryNumber: job.tryNumber };
}

/** Runs jobs on this machine. They die with this process. */
export function createLocalExecutor({ runtimes, serviceFor, logFor }: LocalExecutorOptions): Executor {
  const executions = new Map<string, Execution>();
  const flushing = new Set<Promise<unknown>>();
  function track(flush: Promise<void>): void {
    flushing.add(flush);
    void flush.then(() => flushing.delete(flush));
  }
  return {
    start(job, reports) {
      const { token } = job;
      const runtime = runtimes.find(({ name }) => name === job.runtime);
      if (!runtime) throw new Error(`the ${job.runtime} runtime is not available here`);
      const log = logFor(job);
      // Whoever hears that a job has ended may read its log at once.
      const onceLogged = (report: () => void): unknown => (log.flush ? track(log.flush().then(report)) : report());
      const execution = runtime.run(job, {
        service: serviceFor(job),
        log,
        settle(outcome) {
          if (outcome.kind === "failure") log.write("system", `${failureText(outcome.error)}\n`);
          if (outcome.kind === "skip") log.write("system", `Skipped: ${outcome.reason}\n`);
          onceLogged(() => reports.settled(token, outcome));
        },
        exited() {
          executions.delete(token);
          log.close();
          onceLogged(() => reports.exited(token));
        },
      });
      executions.set(token, execution);
    },
    cancel: (token, reason) => executions.get(token)?.cancel(reason),
    kill: (token) => executions.get(token)?.kill?.(),
    async close() {
      await Promise.all(runtimes.map((runtime) => runtime.close()));
      await Promise.all(flushing);
    },
  };
}

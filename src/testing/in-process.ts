import { AsyncLocalStorage } from "node:async_hooks";
import type { Job } from "../model/jobs.js";
import { executeJob } from "../runtimes/node/execute.js";
import type { Execution, JobHost, Runtime } from "../runtimes/runtime.js";
import { cancelled, type Stop, startTimer, timedOut } from "../runtimes/stops.js";
import { type Context, provideContext } from "../sdk/context.js";
import type { DagDefinition } from "../sdk/definition.js";

const contexts = new AsyncLocalStorage<Context>();

/** Runs jobs in this process, where a test's mocks apply. A job that is stopped is abandoned, since it cannot be killed. */
export function inProcessRuntime(
  definitions: Map<string, DagDefinition>,
  scratchFolder: string,
): Pick<Runtime, "name" | "run" | "close"> {
  provideContext(() => contexts.getStore());
  const lists = new Map();

  function run(job: Job, { service, settle, exited }: JobHost): Execution {
    const controller = new AbortController();
    const { signal } = controller;
    const stop = ({ name, message }: Stop): void => controller.abort(Object.assign(new Error(message), { name }));
    const abandoned = new Promise<never>((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)));
    const { timeoutMs } = job;
    const clearTimer = timeoutMs ? startTimer(timeoutMs, () => stop(timedOut("The task", timeoutMs))) : undefined;
    const withContext = <T>(context: Context, work: () => T): T => contexts.run(context, work);
    const options = { service, signal, scratchFolder, lists, abandoned, withContext, mask() {} };
    void executeJob(job, definitions.get(job.code?.dagId ?? ""), options).then((outcome) => {
      clearTimer?.();
      settle(outcome);
      exited();
    });
    return { cancel: (reason) => stop(cancelled(reason)) };
  }

  return { name: "node", run, close: async () => {} };
}

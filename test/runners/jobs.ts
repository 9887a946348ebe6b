import type { CallbackJob, TaskJob } from "../../src/model/jobs.js";
import type { TaskService } from "../../src/runtimes/runtime.js";

export const json = (value) => ({ encoding: "json" as const, text: JSON.stringify(value) });

const code = { bundle: "bundle", file: "jobs.ts", dagId: "jobs" };
const base = { token: "token", runtime: "node", queue: "default", code };
const tick = Date.parse("2024-03-01T03:00:00Z");
const run = { key: 1, id: "nightly", type: "manual" as const, logicalDate: tick, interval: null, runAfter: tick };

export function taskJob(taskId: string, changes: Partial<TaskJob> = {}): TaskJob {
  const attempt = { mapIndex: -1, tryNumber: 1, willRetry: false, isolation: "warm" as const };
  const data = { run: { ...run, timezone: "UTC" }, params: json({}), inputs: {}, events: [] };
  return { ...base, ...attempt, ...data, kind: "task", taskId, ...changes };
}

export function paramsJob(conf) {
  return { ...base, kind: "params" as const, conf: JSON.stringify(conf) };
}

export function callbackJob(changes): CallbackJob {
  const subject = { taskId: "load", mapIndex: -1, tryNumber: 2 };
  const callback = {
    id: 1,
    kind: "failure",
    dagId: "jobs",
    run: taskJob("").run,
    subject,
    message: "boom",
    ...changes,
  };
  return { ...base, kind: "callback", callback, logTail: "last words", url: "http://localhost/run" };
}

/** A service that holds only what a test puts in it. */
export function serviceWith(parts: Partial<TaskService> = {}): TaskService {
  return { variable: async () => null, connection: async () => null, describe() {}, ...parts } as TaskService;
}

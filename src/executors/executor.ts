import type { Job, Outcome } from "../model/jobs.js";

/** How an executor tells the scheduler about a job. Each is called once per job, in this order. */
export interface Reports {
  settled(token: string, outcome: Outcome): void;
  exited(token: string): void;
}

/** Where attempts run. */
export interface Executor {
  start(job: Job, reports: Reports): void;
  cancel(token: string, reason: string): void;
  /** Kills whatever still runs. */
  close(): Promise<void>;
}

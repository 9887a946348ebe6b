import type { Job, Outcome } from "../model/jobs.js";
import type { Details } from "../model/records.js";
import type { AttemptRow } from "../store/attempts.js";

/** How an executor tells the scheduler about a job. Each is called once per job, in this order. */
export interface Reports {
  settled(token: string, outcome: Outcome): void;
  exited(token: string): void;
}

/** Runs attempts as children of this process. */
export interface Executor {
  start(job: Job, reports: Reports): void;
  cancel(token: string, reason: string): void;
  /** Leaves a cancelled job a second at most. */
  kill(token: string): void;
  /** Kills whatever still runs. */
  close(): Promise<void>;
}

export interface FleetReports extends Reports {
  described(token: string, details: Details): void;
  /** In place of `settled`: it never began, or only waited, so it costs no try. */
  returned(token: string): void;
  /** `slots` now gives other answers. */
  resized(): void;
}

export type Offer = Pick<AttemptRow, "token" | "kind" | "queue" | "priority" | "launch">;

/** Runs attempts on other machines. They are rows of the store, and outlive the scheduler that began them. */
export interface Fleet {
  /** Begins to report on every attempt in the store, whoever began it. */
  watch(reports: FleetReports): void;
  /** These have just been committed. */
  offer(offers: Offer[]): void;
  /** How many tasks of a queue its workers can run at once. */
  slots(queue: string): number;
  /** Leaves the attempts running. */
  close(): Promise<void>;
}

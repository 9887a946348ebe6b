// A pool and its runner exchange lines of JSON. Node's own IPC channel is slower, and user code could write to it.
import type { Job, Outcome } from "../../../model/jobs.js";
import type { Details } from "../../../model/records.js";
import type { TaskService } from "../../runtime.js";

/** The runner's file descriptors. Each goes one way, so that the runner's writes can block while its reads do not. */
export const ORDERS = 3;
export const REPORTS = 4;

export type Method = Exclude<keyof TaskService, "describe">;

export type Order =
  /** `folder` holds the unpacked bundle. With `announce`, the runner reports when the job's code starts. */
  | { type: "run"; job: Job; folder: string | undefined; announce: boolean }
  | { type: "abort"; name: string; message: string }
  | { type: "reply"; id: number; result?: unknown; error?: string };

export interface Done {
  type: "done";
  outcome: Outcome;
  /** How long the job's code took. */
  ms: number;
  /** Its code had ended before any order to abort was read. */
  undisturbed: boolean;
  /** The runner must take no other job. */
  spent?: boolean;
  /** What the job left running, in words. */
  leftover?: string;
  /** Loading this bundle changed the process, which is now fit only for the bundle's own jobs. */
  dedicated?: boolean;
}

export type Report =
  | { type: "ready" }
  | { type: "started" }
  | { type: "call"; id: number; method: Method; parameters: unknown[] }
  | { type: "describe"; details: Details }
  | { type: "secret"; secret: string }
  | { type: "session"; id: number; live: boolean }
  | Done;

export function encodeMessage(message: Order | Report): string {
  return `${JSON.stringify(message)}\n`;
}

/** Makes a function that takes text in chunks, and calls `receive` with each whole line. */
export function lineReader(receive: (line: string) => void): (chunk: string) => void {
  let pending = "";
  return (chunk) => {
    let start = 0;
    for (let end = chunk.indexOf("\n"); end >= 0; end = chunk.indexOf("\n", start)) {
      const line = pending + chunk.slice(start, end);
      pending = "";
      start = end + 1;
      receive(line);
    }
    pending += chunk.slice(start);
  };
}

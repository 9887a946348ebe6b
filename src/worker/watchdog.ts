// A worker that is frozen or stuck cannot stop its tasks when their leases run out, and they would run on beside their
// retries. So another process is told how long the leases hold. When that passes it kills the worker, and so its tasks.
import { spawn } from "node:child_process";

const SCRIPT = `
const worker = process.ppid;
let timer;
function kill() {
  process.kill(worker, "SIGKILL");
  console.error("The worker was killed: it had not stopped its tasks when their leases were about to run out.");
}
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => {});
require("node:readline").createInterface(process.stdin).on("close", process.exit).on("line", (ms) => {
  clearTimeout(timer);
  if (ms) timer = setTimeout(kill, Number(ms));
});`;

export interface Watchdog {
  /** Replaces the time that is left. Infinity calls it off. */
  allow(ms: number): void;
  close(): void;
}

export function startWatchdog(warn: (message: string) => void): Watchdog {
  const child = spawn(process.execPath, ["-e", SCRIPT], {
    detached: true,
    stdio: ["pipe", "ignore", "inherit"],
    env: {},
  });
  const unguarded = (error: Error): void => warn(`If this worker freezes, its tasks will run on: ${error.message}`);
  child.on("error", unguarded).stdin.on("error", unguarded);
  return {
    allow: (ms) => void child.stdin.write(Number.isFinite(ms) ? `${Math.min(ms, 2 ** 31 - 1)}\n` : "\n"),
    close: () => void child.stdin.end(),
  };
}

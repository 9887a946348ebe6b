// A supervised process leads a session. Its descendants stay in it, even those that start a process group of their own.
import { existsSync, readdirSync, readFileSync } from "node:fs";

/** Up to this many process ids are looked up one by one, which is quicker than listing every process. */
const FEW = 64;

export const canListSessions: boolean = process.platform === "linux";

/** The live processes in these sessions, but for this one. With `since`, those started earlier may be left out. */
export function sessionMembers(sessions: readonly number[], since?: number): number[] {
  if (!canListSessions) return [];
  // Threads take their ids from the same series, and this process's own include its main one.
  return candidates(since).filter((pid) => sessions.includes(sessionOf(pid)) && !existsSync(`/proc/self/task/${pid}`));
}

/** The id of the process that was started last, or NaN where the system does not tell. */
export function latestProcessId(): number {
  return Number(readProcessFile("loadavg").split(" ")[4]) || Number.NaN;
}

export function killSessions(sessions: readonly number[]): void {
  for (const session of sessions) signal(-session, "SIGKILL");
  for (const pid of sessionMembers(sessions)) signal(pid, "SIGKILL");
}

/** Whether there was a process, or with a negative id a group, to take it. */
export function signal(target: number, name: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(target, name);
  } catch {
    return false;
  }
}

function candidates(since: number | undefined): number[] {
  const count = since === undefined ? Number.NaN : latestProcessId() - since;
  if (count >= 0 && count <= FEW) return Array.from({ length: count }, (_, index) => (since as number) + index + 1);
  return readdirSync("/proc").map(Number).filter(Number.isInteger);
}

function sessionOf(pid: number): number {
  const status = readProcessFile(`${pid}/stat`);
  const [state, , , session] = status.slice(status.lastIndexOf(")") + 2).split(" ", 4);
  return state === "Z" ? Number.NaN : Number(session);
}

/** Empty for a process that has ended. */
function readProcessFile(path: string): string {
  try {
    return existsSync(`/proc/${path}`) ? readFileSync(`/proc/${path}`, "utf8") : "";
  } catch {
    return "";
  }
}

import { hostname } from "node:os";
import type { Database } from "../store/database.js";
import { claimLease, type LeaseRow, readLease } from "../store/lease.js";

export const BEAT_MS = 3000;
const SILENCE_MS = 10_000;

function isDead({ host, pid }: LeaseRow): boolean {
  if (host === null || pid === null) return true;
  if (host !== hostname()) return false;
  try {
    process.kill(pid, 0);
    return false;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "ESRCH";
  }
}

export type Bid = { epoch: number } | { holder: LeaseRow; beating: boolean };

/**
 * Gives a function that takes the lease when it is free, when its holder was on this machine and is gone, or when it
 * has watched the holder be silent for long enough. No two clocks are compared, so setting one changes nothing.
 */
export function leaseBidder(database: Database): () => Promise<Bid> {
  let watched: { lease: LeaseRow; since: number } | undefined;
  return async () => {
    const lease = await readLease(database);
    const beating = watched !== undefined && lease.beat > 0 && lease.beat !== watched.lease.beat;
    if (lease.epoch !== watched?.lease.epoch || beating) watched = { lease, since: performance.now() };
    const vacant = isDead(lease) || performance.now() - watched.since > SILENCE_MS;
    const epoch = vacant ? await claimLease(database, lease, { host: hostname(), pid: process.pid }) : undefined;
    return epoch === undefined ? { holder: lease, beating } : { epoch };
  };
}

import type { Platform } from "../engine/platform.js";
import { DAG_PROCESSOR, type LeaseId, readLease } from "../store/lease.js";
import { listProcesses } from "../store/processes.js";

/** Five beats. The scheduler's own loop writes them, so one that is stuck misses them too. */
const MAX_SILENCE_MS = 15_000;

export interface Health {
  healthy: boolean;
  heartbeat: number | null;
  host: string | null;
  pid: number | null;
}

async function holderHealth({ database }: Platform, lease?: LeaseId): Promise<Health> {
  const { beat_at, host, pid } = await readLease(database, lease);
  return { healthy: host !== null && isRecent(beat_at), heartbeat: beat_at || null, host, pid };
}

export const isRecent = (beatAt: number): boolean => Date.now() - beatAt < MAX_SILENCE_MS;

export const schedulerHealth = (platform: Platform): Promise<Health> => holderHealth(platform);

/** A standalone server is not in the list of processes, and parses for itself. */
export async function processorHealth(platform: Platform, scheduler: Health): Promise<Health> {
  const apart = (await listProcesses(platform.database)).some(
    ({ kind, beat_at }) => kind !== "worker" && isRecent(beat_at),
  );
  return apart ? holderHealth(platform, DAG_PROCESSOR) : scheduler;
}

import type { Platform } from "../engine/platform.js";
import { readLease } from "../store/lease.js";

/** Five beats. The scheduler's own loop writes them, so one that is stuck misses them too. */
const MAX_SILENCE_MS = 15_000;

export async function schedulerHealth({
  database,
}: Platform): Promise<{ healthy: boolean; heartbeat: number | null; host: string | null; pid: number | null }> {
  const { beat_at, host, pid } = await readLease(database);
  return { healthy: host !== null && Date.now() - beat_at < MAX_SILENCE_MS, heartbeat: beat_at || null, host, pid };
}

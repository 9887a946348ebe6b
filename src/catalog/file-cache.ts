import type { Stats } from "node:fs";

/** File times advance in steps, so two writes this close may look alike. */
export const CLOCK_STEP_MS = 20;

/** Keeps what was worked out from each file, until the file changes. */
export function cachedByFile<T>(compute: (path: string, stats: Stats) => T): (path: string, stats: Stats) => T {
  const cache = new Map<string, { signature: string; value: T }>();
  return (path, stats) => {
    const signature = `${stats.dev} ${stats.ino} ${stats.size} ${stats.mtimeMs} ${stats.ctimeMs}`;
    const cached = cache.get(path);
    if (cached?.signature === signature) return cached.value;
    const settled = Date.now() - stats.ctimeMs > CLOCK_STEP_MS;
    const value = compute(path, stats);
    if (settled) cache.set(path, { signature, value });
    return value;
  };
}

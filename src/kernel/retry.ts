import type { RetryPolicy } from "../model/dag.js";

const DEFAULT_CAP_MS = 24 * 3_600_000;

/** The same text always gives the same number in [0, 1), so a wait survives a replay yet differs between tasks. */
function spread(text: string): number {
  let hash = 0x811c9dc5;
  for (let index = 0; index < text.length; index++) hash = Math.imul(hash ^ text.charCodeAt(index), 0x01000193);
  return (hash >>> 0) / 2 ** 32;
}

/**
 * The wait after try number `failedTry`, counted from the last clear. With backoff it is a whole number of seconds
 * between the doubled delay and twice that, so tasks that failed together do not all come back together.
 */
export function retryDelay(policy: Omit<RetryPolicy, "retries">, failedTry: number, identity: string): number {
  if (policy.backoff === "fixed") return Math.min(policy.delayMs, policy.maxDelayMs ?? Number.POSITIVE_INFINITY);
  const doubled = policy.delayMs * (policy.multiplier ?? 2) ** Math.min(failedTry - 1, 64);
  const least = Math.max(1, Math.ceil(doubled / 1000));
  const seconds = least + Math.floor(least * spread(`${failedTry}/${identity}`));
  return Math.min(seconds * 1000, policy.maxDelayMs ?? DEFAULT_CAP_MS);
}

import type { Submit } from "../model/commands.js";

const MAX_PERIOD_MS = 3_600_000;
const MIN_PERIOD_MS = 1000;

/** Deletes the runs that ended before an instant, a batch at a time so that tasks go on, and answers how many. */
export async function pruneHistory(submit: Submit, before: number): Promise<number> {
  let total = 0;
  for (let deleted = -1; deleted !== 0; total += deleted) deleted = await submit("prune", { before });
  return total;
}

/** Prunes now and then. Answers a function that ends it. */
export function keepPruning(submit: Submit, retentionMs: number, onError: (error: Error) => void): () => void {
  const period = Math.max(MIN_PERIOD_MS, Math.min(MAX_PERIOD_MS, retentionMs / 10));
  const timer = setTimeout(async () => {
    await pruneHistory(submit, Date.now() - retentionMs).catch(onError);
    timer.refresh();
  }, period);
  return () => clearTimeout(timer);
}

import type { Rule } from "../model/dag.js";
import type { InstanceState } from "../model/records.js";

/**
 * Which outcomes occur among some instances, as bits. No rule depends on how often one occurs, so a task is judged
 * again only when this set changes: a handful of times, however many instances are upstream.
 */
export type Seen = number;

export const UNFINISHED = 1;
export const SUCCESS = 2;
export const FAILED = 4;
export const SKIPPED = 8;
const UPSTREAM_FAILED = 16;
export const ANY_FAILURE = FAILED | UPSTREAM_FAILED;

const FINAL: Partial<Record<InstanceState, Seen>> = {
  success: SUCCESS,
  failed: FAILED,
  skipped: SKIPPED,
  removed: SKIPPED,
  upstream_failed: UPSTREAM_FAILED,
};

export function seenIn(state: InstanceState): Seen {
  return FINAL[state] ?? UNFINISHED;
}

export type Verdict = "run" | "wait" | "skipped" | "upstream_failed";

const whenDone = (seen: Seen, verdict: Verdict): Verdict => (seen & UNFINISHED ? "wait" : verdict);

const RULES: Record<Rule, (seen: Seen, setups: Seen) => Verdict> = {
  always: () => "run",
  all_done: (seen) => whenDone(seen, "run"),
  all_success(seen) {
    if (seen & ANY_FAILURE) return "upstream_failed";
    return seen & SKIPPED ? "skipped" : whenDone(seen, "run");
  },
  all_failed: (seen) => (seen & (SUCCESS | SKIPPED) ? "skipped" : whenDone(seen, "run")),
  all_skipped: (seen) => (seen & (SUCCESS | ANY_FAILURE) ? "skipped" : whenDone(seen, "run")),
  all_done_min_one_success: (seen) =>
    seen & SKIPPED ? "skipped" : whenDone(seen, seen & SUCCESS ? "run" : "upstream_failed"),
  one_success: (seen) => (seen & SUCCESS ? "run" : whenDone(seen, seen === SKIPPED ? "skipped" : "upstream_failed")),
  one_failed: (seen) => (seen & ANY_FAILURE ? "run" : whenDone(seen, "skipped")),
  one_done: (seen) => (seen & (SUCCESS | FAILED) ? "run" : whenDone(seen, "skipped")),
  none_failed: (seen) => (seen & ANY_FAILURE ? "upstream_failed" : whenDone(seen, "run")),
  none_failed_min_one_success: (seen) =>
    seen & ANY_FAILURE ? "upstream_failed" : whenDone(seen, seen & SUCCESS ? "run" : "skipped"),
  none_skipped: (seen) => (seen & SKIPPED ? "skipped" : whenDone(seen, "run")),
  all_done_setup_success(seen, setups) {
    if (!setups || setups & SUCCESS) return whenDone(seen, "run");
    return whenDone(seen, setups === SKIPPED ? "skipped" : "upstream_failed");
  },
};

/** What a rule makes of the outcomes of all direct upstream instances, and of the setups among them. */
export function judge(rule: Rule, upstream: Seen, setups: Seen): Verdict {
  return upstream ? RULES[rule](upstream, setups) : "run";
}

/** Counts how often each outcome occurs, to keep the set of those that do. */
export class Tally {
  seen: Seen = 0;
  private readonly counts = [0, 0, 0, 0, 0];

  /** Takes away one of each outcome in `from`, and adds one of each in `to`. */
  replace(from: Seen, to: Seen): void {
    for (let index = 0, bit = 1; index < this.counts.length; index++, bit <<= 1) {
      if (!((from ^ to) & bit)) continue;
      const count = (this.counts[index] ?? 0) + (to & bit ? 1 : -1);
      this.counts[index] = count;
      this.seen = count ? this.seen | bit : this.seen & ~bit;
    }
  }

  count(outcome: Seen): number {
    return this.counts[Math.log2(outcome)] ?? 0;
  }
}

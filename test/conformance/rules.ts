import assert from "node:assert/strict";
import { retryDelay } from "../../src/kernel/retry.js";
import { judge, seenIn } from "../../src/kernel/trigger-rules.js";

const seenAmong = (states) => states.reduce((seen, state) => seen | seenIn(state), 0);

export function checkTriggerRuleCase({ rule, upstream, setup_upstream: setups = [], expect }): void {
  assert.equal(judge(rule, seenAmong([...upstream, ...setups]), seenAmong(setups)), expect);
}

export function checkRetryDelayCase({ retry_delay, exponential_backoff, max_retry_delay, failed_try, expect }): void {
  const policy = {
    delayMs: retry_delay * 1000,
    backoff: exponential_backoff ? "exponential" : "fixed",
    maxDelayMs: max_retry_delay === null ? undefined : max_retry_delay * 1000,
  } as const;
  for (let instance = 0; instance < 50; instance++) {
    const seconds = retryDelay(policy, failed_try, `1/task/${instance}`) / 1000;
    assert.ok(seconds >= expect.min && seconds <= expect.max, `${seconds} s is not in ${expect.min} to ${expect.max}`);
  }
}

import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { readCases } from "./cases.js";
import { checkDagRunCase, outcomesOf } from "./dag-runs.js";
import { checkRetryDelayCase, checkTriggerRuleCase } from "./rules.js";

test("every trigger rule decides as Airflow's does", () => {
  const cases = readCases("trigger-rules");
  expect(cases).toHaveLength(945);
  for (const one of cases) expect(() => checkTriggerRuleCase(one), one.id).not.toThrow();
});

describe("retry delays", () => {
  const cases = readCases("retry-delays");

  test.each(cases.filter(({ suspect }) => !suspect))("$id", checkRetryDelayCase);

  test.each(cases.filter(({ suspect }) => suspect))("$id keeps to the author's own cap", (one) => {
    const least = one.exponential_backoff ? one.retry_delay * 2 ** (one.failed_try - 1) : one.retry_delay;
    const most = one.exponential_backoff ? 2 * least - 1 : least;
    const [min, max] = [least, most].map((seconds) => Math.min(seconds, one.max_retry_delay));
    checkRetryDelayCase({ ...one, expect: { min, max } });
  });
});

const instance = (outcome, task, mapIndex = -1) =>
  outcome.instances.find((one) => one.task === task && one.map_index === mapIndex);
const without = (outcome, ...tasks) => outcome.instances.filter(({ task }) => !tasks.includes(task));
const ran = (task, map_index, received?) => ({
  task,
  map_index,
  state: "success",
  tries: 1,
  ...(received && { received }),
});
const skipped = (task, map_index) => ({ task, map_index, state: "skipped", tries: 0 });

const leaveOutPlaceholders = (recorded) =>
  JSON.parse(JSON.stringify(recorded), (_, value) =>
    Array.isArray(value) ? value.filter((item) => item !== "<ArgNotSet>") : value,
  );

/** From what Airflow did in each suspect case to what is right. */
const CORRECTIONS = {
  "branch/return-value-as-input": (outcome) => {
    instance(outcome, "a").received = { br: "a" };
    return outcome;
  },
  "branch/skips-group-mapped-over-literal": (outcome) => ({
    ...outcome,
    instances: [
      ...without(outcome, "g1", "g2"),
      skipped("g1", 0),
      skipped("g1", 1),
      skipped("g2", 0),
      skipped("g2", 1),
    ],
  }),
  "branch/skips-teardown": (outcome) => ({ ...outcome, instances: [...without(outcome, "td"), ran("td", -1)] }),
  "group/reduce-with-failed-index": leaveOutPlaceholders,
  "random/group-0026": leaveOutPlaceholders,
  "random/mixed-0299": leaveOutPlaceholders,
  "group/map-over-group-result": (outcome) => ({
    run: "success",
    instances: [
      ...without(outcome, "g2", "m"),
      ...[0, 1, 2].map((index) => ran("g2", index, { g1: `g1#${index}` })),
      ...[0, 1, 2].map((index) => ran("m", index, { x: `g2#${index}` })),
    ],
  }),
  "group/one-failed-inside": (outcome) => {
    for (const index of [0, 2]) Object.assign(instance(outcome, "handler", index), skipped("handler", index));
    return outcome;
  },
  // These have no branch: their teardowns skip themselves, and Airflow's answer is right.
  "random/mixed-0079": (outcome) => outcome,
  "random/mixed-0228": (outcome) => outcome,
  "random/setup-0247": (outcome) => outcome,
};

describe("DAG runs, on the real engine", () => {
  const cases = readCases("dag-runs");
  const folder = mkdtempSync(join(tmpdir(), "millrace-test-"));
  const outcomes = new Map();
  beforeAll(async () => {
    for (const [index, outcome] of (await outcomesOf(cases, folder)).entries()) outcomes.set(cases[index].id, outcome);
  }, 600_000);
  afterAll(() => rmSync(folder, { recursive: true }));

  test.each(cases.filter(({ suspect }) => !suspect))("$id", (one) => checkDagRunCase(one, outcomes.get(one.id)));

  // These two depend on what the harness sets aside, so test/engine has their right answers: a failure before a
  // teardown fails the run, and a short circuit rewrites no finished task.
  const elsewhere = ["setup/work-fails-teardown-counts", "race/short-circuit-overwrites-finished-task"];

  test.each(cases.filter(({ id, suspect }) => suspect && !elsewhere.includes(id)))("$id, corrected", (one) => {
    expect(outcomes.get(one.id)).toEqual(CORRECTIONS[one.id](structuredClone(one.expect)));
  });
});

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { openEngine } from "../support/live-engine.js";
import type { DagRunCase } from "./dag-of-case.js";

// A case that cannot be built must fail alone, so its error is kept for when its turn comes.
const DAG_FILE = `
import { dag } from "millrace";
import cases from "./cases.json";
import { dagOfCase } from "./dag-of-case.js";

export default cases.map((one, index) => {
  try {
    return dagOfCase("case_" + index, one);
  } catch (error) {
    return dag("case_" + index, {}, (d) => void d.task("not_built", () => Promise.reject(error)));
  }
});
`;

/** Runs every case on the real engine in `folder`, and answers each one's outcome in the recorded form. */
export async function outcomesOf(cases: DagRunCase[], folder: string): Promise<unknown[]> {
  const builder = readFileSync(new URL("./dag-of-case.ts", import.meta.url), "utf8");
  const files = { "all.ts": DAG_FILE, "cases.json": JSON.stringify(cases), "dag-of-case.ts": builder };
  const engine = await openEngine({ folder, files });

  async function outcomeOf({ tasks }: DagRunCase, index: number) {
    const run = await engine.run(`case_${index}`);
    if (run.task("not_built")) return { error: run.task("not_built")?.error?.message };
    const instances = tasks.flatMap(({ id, group }) =>
      run.instances
        .filter(({ taskId }) => taskId === (group ? `${group}.${id}` : id))
        .map(async ({ taskId, mapIndex, state, tryNumber }) => {
          const received = await run.value(taskId, mapIndex, "received");
          return { task: id, map_index: mapIndex, state, tries: tryNumber, ...(received ? { received } : {}) };
        }),
    );
    return { run: run.state, instances: await Promise.all(instances) };
  }

  try {
    const outcomes: unknown[] = [];
    for (const [index, one] of cases.entries()) outcomes.push(await outcomeOf(one, index));
    return outcomes;
  } finally {
    await engine.stop();
  }
}

export function checkDagRunCase({ expect, alternatives = [] }: DagRunCase, outcome: unknown): void {
  if (!alternatives.some((other) => isDeepStrictEqual(outcome, other))) assert.deepEqual(outcome, expect);
}

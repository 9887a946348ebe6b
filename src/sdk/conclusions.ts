// What each kind of task makes of its body's result. These run in a runner, when the graph is finished.
import { show, toArray } from "./checks.js";
import type { Conclusion } from "./definition.js";
import { isTeardown, type TaskNode } from "./graph.js";

export type Conclude = (value: unknown, task: TaskNode) => Conclusion;

function withDescendants(tasks: Iterable<TaskNode>): Set<TaskNode> {
  const reached = new Set(tasks);
  for (const task of reached) for (const child of task.downstream) reached.add(child);
  return reached;
}

/** One item of a mapped group decides nothing for the tasks outside it, which follow their own rules. */
function skipsOf(by: TaskNode, tasks: Iterable<TaskNode>): string[] {
  const { mappedGroup } = by.spec;
  return [...tasks]
    .filter((task) => !isTeardown(task) && (mappedGroup === undefined || task.spec.mappedGroup === mappedGroup))
    .map((task) => task.id);
}

export const plainResult: Conclude = (value) => ({ value });

export const sensorResult: Conclude = (value) => (value === false || value === undefined ? "not_yet" : { value });

export const branchResult: Conclude = (value, branch) => {
  const chosen = (value === undefined ? [value] : toArray(value)) as string[];
  for (const arm of chosen) {
    if (branch.arms.has(arm)) continue;
    const arms = [...branch.arms.keys()].map(show).join(", ");
    throw new Error(`Branch "${branch.id}" chose ${show(arm)}, but its arms are ${arms}. Return [] to choose none.`);
  }
  const after = (arms: string[]): TaskNode[] => arms.flatMap((arm) => [...(branch.arms.get(arm) ?? [])]);
  const followed = withDescendants(after(chosen));
  const passedOver = after([...branch.arms.keys()]).filter((task) => !followed.has(task));
  return { value, skips: skipsOf(branch, new Set(passedOver)) };
};

export function shortCircuitResult(skips: "descendants" | "children"): Conclude {
  return (value, task) => {
    // A forgotten `return` must not quietly skip the rest of the DAG.
    if (typeof value !== "boolean") {
      throw new Error(`Short circuit "${task.id}" must return true or false, not ${show(value)}.`);
    }
    if (value) return { value };
    return { value, skips: skipsOf(task, skips === "children" ? task.downstream : withDescendants(task.downstream)) };
  };
}

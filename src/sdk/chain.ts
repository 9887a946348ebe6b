import { show } from "./checks.js";
import { checkOpen, checkSameDag, placeAfter, type Source, type Step, sourcesOf } from "./graph.js";
import { targetOf, type Upstream } from "./references.js";

/** Reads one upstream or a list of them. */
function stepsOf(upstream: unknown, where: string): Step[] {
  return [upstream].flat().map((value) => {
    const target = targetOf(value);
    if (target && target.kind !== "each" && target.kind !== "item") return target;
    const given = target ? "an item, which belongs in `inputs`" : show(value);
    throw new Error(`${where} takes what d.task() or d.group() returned, or a branch's arm, not ${given}.`);
  });
}

export function sourcesAfter({ after = [] }: { after?: unknown }, where: string): Source[] {
  return stepsOf(after, `${where}: after`).flatMap(sourcesOf);
}

/**
 * Airflow's `a >> [b, c] >> d`, for wiring tasks after they are declared: all of a step comes after all of the one before.
 * @example
 * chain(extract, [clean, audit], publish);
 */
export function chain(...steps: (Upstream | readonly Upstream[])[]): void {
  const stages = steps.map((step) => stepsOf(step, "chain()")).filter((stage) => stage.length > 0);
  const nodes = stages.flat().map((step) => (step.kind === "group" ? step.group : step.task));
  const graph = nodes[0]?.graph;
  if (!graph) return;
  for (const node of nodes) checkSameDag(graph, node, `chain() in DAG "${graph.id}"`);
  checkOpen(graph);
  const call = graph.chains.push(new Error()) - 1;
  for (const [index, stage] of stages.entries()) {
    const sources = stages[index - 1]?.flatMap(sourcesOf) ?? [];
    for (const step of stage) placeAfter(sources, step, call);
  }
}

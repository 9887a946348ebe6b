// The graph while it is being declared.
import type { TaskSpec } from "../model/dag.js";
import type { Asset } from "./assets.js";
import type { TaskDefinition } from "./definition.js";
import type { List, Target } from "./references.js";

export interface Graph {
  id: string;
  tasks: Map<string, TaskNode>;
  groups: Map<string, GroupNode>;
  assets: Asset[];
  /** One per call of `chain`, the only way to close a cycle. Its stack says where the call was. */
  chains: Error[];
  finished: boolean;
}

export interface TaskNode {
  id: string;
  graph: Graph;
  /** The groups that it is in, the outermost first. */
  groups: GroupNode[];
  /** With the index in `chains` of the call that made the edge, or -1. */
  upstream: Map<TaskNode, number>;
  downstream: Set<TaskNode>;
  /** For a branch: the tasks placed after each arm. */
  arms: Map<string, Set<TaskNode>>;
  spec: Omit<TaskSpec, "upstream">;
  definition: TaskDefinition;
}

export interface GroupNode {
  id: string;
  graph: Graph;
  parent?: GroupNode;
  over?: List;
  /** Including those of the groups within it. */
  members: Set<TaskNode>;
  /** What it comes after. An empty group passes these on, so that the order around it holds. */
  after: Source[];
  /** Kept until the group changes, since thousands of tasks may come after one large group. */
  ends?: { roots: TaskNode[]; leaves: TaskNode[] };
}

/** The upstream end of an edge. */
export interface Source {
  task: TaskNode;
  arm?: string;
}

export type Step = Extract<Target, { kind: "task" | "arm" | "group" }>;

export const isTeardown = (task: TaskNode): boolean => task.spec.role === "teardown";

export function checkOpen(graph: Graph): void {
  if (graph.finished) {
    throw new Error(
      `DAG "${graph.id}" is already complete. Declare and chain its tasks inside the function given to dag(); ` +
        "for tasks that depend on a result, use each().",
    );
  }
}

export function checkSameDag(graph: Graph, node: TaskNode | GroupNode, where: string): void {
  if (node.graph !== graph) {
    throw new Error(
      `${where} uses "${node.id}" of another DAG, "${node.graph.id}". Join DAGs with an asset or with triggerDag().`,
    );
  }
}

export function connect({ task: from, arm }: Source, to: TaskNode, chain = -1): void {
  checkSameDag(to.graph, from, `Task "${to.id}"`);
  if (arm !== undefined) {
    const { mappedGroup } = from.spec;
    if (mappedGroup !== undefined && mappedGroup !== to.spec.mappedGroup) {
      throw new Error(
        `Task "${to.id}" cannot follow an arm of "${from.id}", which chooses once per item of "${mappedGroup}". ` +
          "Move the task into that group, or place it after the group.",
      );
    }
    from.arms.get(arm)?.add(to);
  }
  if (!to.upstream.has(from)) to.upstream.set(from, chain);
  from.downstream.add(to);
  for (const group of to.groups) if (group.members.has(from)) group.ends = undefined;
}

/** As in Airflow, what follows a group waits for its last work, not for the teardowns behind that. */
function endsOf(group: GroupNode): NonNullable<GroupNode["ends"]> {
  if (group.ends) return group.ends;
  const inside = (tasks: Iterable<TaskNode>): TaskNode[] => [...tasks].filter((task) => group.members.has(task));
  const members = [...group.members];
  const last = members.filter((task) => inside(task.downstream).length === 0);
  const reached = new Set(last);
  for (const task of reached) {
    if (!isTeardown(task)) continue;
    for (const parent of inside(task.upstream.keys())) if (parent.spec.role !== "setup") reached.add(parent);
  }
  const work = [...reached].filter((task) => !isTeardown(task) && inside(task.downstream).every(isTeardown));
  group.ends = {
    roots: members.filter((task) => inside(task.upstream.keys()).length === 0),
    leaves: work.length > 0 ? work : last,
  };
  return group.ends;
}

export function sourcesOf(step: Step): Source[] {
  if (step.kind !== "group") return [step];
  return step.group.members.size === 0 ? step.group.after : endsOf(step.group).leaves.map((task) => ({ task }));
}

export function placeAfter(sources: Source[], step: Step, chain?: number): void {
  if (step.kind === "group") step.group.after = step.group.after.concat(sources);
  const tasks = step.kind === "group" ? endsOf(step.group).roots : [step.task];
  for (const task of tasks) for (const source of sources) connect(source, task, chain);
}

/** `path` runs from a task up through its ancestors, and the last one comes after the first. */
function cycleError(graph: Graph, path: TaskNode[]): Error {
  const closing = path.reduce(
    (latest, task, index) => Math.max(latest, task.upstream.get(path[(index + 1) % path.length] as TaskNode) ?? -1),
    -1,
  );
  const ids = [path[0], ...path.toReversed()].map((task) => task?.id);
  const shown = ids.length > 21 ? [...ids.slice(0, 10), `(${ids.length - 20} more)`, ...ids.slice(-10)] : ids;
  const error = new Error(`DAG "${graph.id}" has a cycle: ${shown.join(" -> ")}. Remove one of these edges.`);
  error.stack = graph.chains[closing]?.stack?.replace(/^.*/, () => `Error: ${error.message}`) ?? error.stack;
  return error;
}

/** In the order of declaration, except that a task never comes before its upstream. */
export function sortTasks(graph: Graph): TaskNode[] {
  const sorted = new Set<TaskNode>();
  const entered = new Set<TaskNode>();
  const path: { task: TaskNode; parents: Iterator<TaskNode, undefined> }[] = [];
  const visit = (task: TaskNode): void => {
    if (sorted.has(task)) return;
    if (entered.has(task)) {
      const tasks = path.map((step) => step.task);
      throw cycleError(graph, tasks.slice(tasks.indexOf(task)));
    }
    entered.add(task);
    path.push({ task, parents: task.upstream.keys() });
  };
  for (const start of graph.tasks.values()) {
    visit(start);
    for (let step = path.at(-1); step; step = path.at(-1)) {
      const parent = step.parents.next().value;
      if (parent) {
        visit(parent);
      } else {
        sorted.add(step.task);
        path.pop();
      }
    }
  }
  return [...sorted];
}

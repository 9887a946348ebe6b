// The values that DAG authors pass around while declaring tasks.
import { isRecord, MAX_MAPPED_ITEMS } from "../model/values.js";
import { show } from "./checks.js";
import type { GroupNode, TaskNode } from "./graph.js";

/** Carries types only: it does not exist at run time. */
export declare const brand: unique symbol;

/**
 * A task's future result. Passing it in `inputs` makes the edge. Using it as the value throws.
 * @example
 * const rows: Ref<number> = d.task("count", () => 42);
 * d.task("report", { inputs: { rows } }, ({ rows }) => console.log(rows));
 */
export interface Ref<T> {
  readonly [brand]: { value: T; kind: "task" };
}
/**
 * One item of a list: a task that takes it runs once per item. Two of them give the cross product.
 * @example
 * const region: Each<string> = each(["eu", "us"]);
 */
export interface Each<T> {
  readonly [brand]: { value: T; kind: "each" };
}
/**
 * Something to come after that has no value: a branch's arm, or a whole group.
 * @example
 * d.task("rebuild", { after: route.full }, rebuild);
 */
export interface Gate {
  readonly [brand]: "gate";
}
/**
 * The current item inside `groupEach`.
 * @example
 * d.groupEach("table", { over: ["orders"] }, (g, table) => g.task("dump", { inputs: { table } }, dump));
 */
export interface Item<T> {
  readonly [brand]: { value: T; kind: "item" };
}
/**
 * What a task can come after.
 * @example
 * const finish = (d: Scope, after: Upstream[]) => d.task("finish", { after });
 */
export type Upstream = Ref<unknown> | Gate;

/** A list to map over: a task's result, or a literal. */
export type List = TaskNode | readonly unknown[];

export type Target =
  | { kind: "task"; task: TaskNode }
  | { kind: "arm"; task: TaskNode; arm: string }
  | { kind: "group"; group: GroupNode }
  | { kind: "item"; group: GroupNode }
  | { kind: "each"; list: List };

/** Registered, so that shared code with its own copy of the package understands these too. */
const TARGET = Symbol.for("millrace.target");

function describe(target: Target): string {
  if (target.kind === "each") return "An item of each()";
  if (target.kind === "group") return `The output of group "${target.group.id}"`;
  return "task" in target ? `The result of task "${target.task.id}"` : `The item of group "${target.group.id}"`;
}

function refuseUse(this: { [TARGET]: Target }, wanted?: string): never {
  // Airflow's `a >> b` asks for numbers.
  const hint = wanted === "number" ? " To put tasks in order, use `after` or chain(), not >>." : "";
  throw new Error(
    `${describe(this[TARGET])} has no value here. Pass it in a task's \`inputs\`, whole or through each(), ` +
      `and use the value that the task's body receives.${hint}`,
  );
}

const prototype = {
  [Symbol.toPrimitive]: refuseUse,
  [Symbol.iterator]: refuseUse,
  toString: refuseUse,
  toJSON: refuseUse,
};

/**
 * The caller gives it its public type. A property that it lacks must not read as `undefined`: a body would compute
 * with that, and a task placed after a misspelt arm would run whatever was chosen.
 */
export function reference(target: Target, properties: object = {}): unknown {
  const plain = Object.create(prototype, {
    ...Object.getOwnPropertyDescriptors(properties),
    [TARGET]: { value: target },
  });
  return new Proxy(plain, {
    get(_, key) {
      if (typeof key === "symbol" || key in plain || key === "then") return plain[key];
      if (target.kind !== "task" || target.task.arms.size === 0) return refuseUse.call(plain);
      const arms = [...target.task.arms.keys()].map(show).join(", ");
      throw new Error(`Branch "${target.task.id}" has no arm "${key}". Its arms are ${arms}.`);
    },
  });
}

export function withArms(task: TaskNode): unknown {
  const gates = [...task.arms.keys()].map((arm) => [arm, reference({ kind: "arm", task, arm })]);
  return reference({ kind: "task", task }, Object.fromEntries(gates));
}

export function targetOf(value: unknown): Target | undefined {
  return (value as { [TARGET]?: Target } | null | undefined)?.[TARGET];
}

export function listOf(value: unknown, where: string): List {
  const target = targetOf(value);
  if (target?.kind === "task") return target.task;
  if (target?.kind === "item") throw new Error(`${where} cannot map over a group's item: mapping does not nest.`);
  if (target || !(Array.isArray(value) || isRecord(value))) {
    throw new Error(`${where} takes an array, a plain object or a task's result, not ${show(value)}.`);
  }
  const values: unknown[] = Object.values(value);
  if (values.length > MAX_MAPPED_ITEMS) {
    throw new Error(`${where} got ${values.length} items, and the limit is ${MAX_MAPPED_ITEMS}. Map over batches.`);
  }
  if (values.some(targetOf)) {
    throw new Error(`${where} got a list that holds tasks' results. Gather them in a task, and map over its result.`);
  }
  return Array.isArray(value) ? [...value] : Object.entries(value);
}

/**
 * Maps a task over a list: it runs once per item, and its result is the list of what the instances returned.
 * @example
 * const sizes = d.task("measure", { inputs: { file: each(files) } }, ({ file }) => statSync(file).size);
 */
export function each<T>(list: Ref<readonly T[]> | readonly T[]): Each<T>;
/**
 * Maps a task over a record's entries.
 * @example
 * d.task("fetch", { inputs: { site: each({ eu: "eu.example.com" }) } }, ({ site: [name, host] }) => `${name} ${host}`);
 */
export function each<T>(record: Ref<Record<string, T>> | Record<string, T>): Each<[key: string, value: T]>;
export function each(list: unknown): unknown {
  return reference({ kind: "each", list: listOf(list, "each()") });
}

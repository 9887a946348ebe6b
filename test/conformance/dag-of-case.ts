// Builds a line of dag-runs.jsonl with the public SDK. It is loaded as a DAG file's module, and runs in real runners.
import { dag, each } from "millrace";

export interface CaseTask {
  id: string;
  upstream?: string[];
  trigger_rule?: string;
  retries?: number;
  type?: "branch" | "short_circuit" | "setup" | "teardown";
  ignore_downstream_trigger_rules?: boolean;
  on_failure_fail_dagrun?: boolean;
  inputs?: string[];
  expand?: Record<string, unknown>;
  group?: string;
  group_args?: string[];
  do: Action;
  by_index?: Record<string, Action>;
}

interface Action {
  kind: "return" | "fail" | "fail_no_retry" | "skip";
  value?: unknown;
  fail_first?: number;
}

export interface DagRunCase {
  id: string;
  tasks: CaseTask[];
  groups?: Record<string, { expand: Record<string, unknown> }>;
  expect: unknown;
  alternatives?: unknown[];
  suspect?: string;
}

const truthyInPython = (value) => Boolean(value && (typeof value !== "object" || Object.keys(value).length > 0));

const resultOf = ({ id }: CaseTask, action: Action, mapIndex: number) =>
  "value" in action ? action.value : id + (mapIndex < 0 ? "" : `#${mapIndex}`);

function bodyOf(task: CaseTask, tasks: CaseTask[]) {
  // Our short circuits give `true` where Airflow's give whatever was truthy.
  const asRecorded = (name, value) => {
    const circuit = tasks.find(({ id, type }) => id === name && type === "short_circuit");
    return circuit && value ? resultOf(circuit, circuit.do, -1) : (value ?? null);
  };
  return async (inputs, { task: { mapIndex, tryNumber }, xcom, fail, skip }) => {
    const received = Object.entries(inputs).map(([name, value]) => [name, asRecorded(name, value)]);
    if (received.length > 0) await xcom.push("received", Object.fromEntries(received));
    const action = task.by_index?.[mapIndex] ?? task.do;
    if (tryNumber <= (action.fail_first ?? 0) || action.kind === "fail") throw new Error("as the case asks");
    if (action.kind === "fail_no_retry") fail("as the case asks");
    if (action.kind === "skip") skip("as the case asks");
    const value = resultOf(task, action, mapIndex);
    if (task.type === "branch") return value ?? [];
    return task.type === "short_circuit" ? truthyInPython(value) : (value ?? undefined);
  };
}

/** Airflow judges a run by its leaves, looking past teardowns that are not meant to fail it. */
function leavesOf(tasks: CaseTask[]): Set<string> {
  const ignored = (task: CaseTask) => task.type === "teardown" && !task.on_failure_fail_dagrun;
  const childrenOf = (task: CaseTask) => tasks.filter(({ upstream }) => upstream?.includes(task.id));
  const leaves = tasks.filter((task) => !ignored(task) && childrenOf(task).every(ignored));
  return new Set(
    (leaves.length > 0 ? leaves : tasks.filter((task) => childrenOf(task).length === 0)).map(({ id }) => id),
  );
}

export function dagOfCase(dagId: string, { tasks, groups = {} }: DagRunCase) {
  const leaves = leavesOf(tasks);
  const declared = {};
  const listOf = (source) => (Object.hasOwn(source, "from") ? declared[source.from] : source);

  function declare(scope, task: CaseTask, item?) {
    const branches = new Set(tasks.filter(({ type }) => type === "branch").map(({ id }) => id));
    const options = {
      inputs: Object.fromEntries([
        ...Object.entries(task.expand ?? {}).map(([name, source]) => [name, each(listOf(source))]),
        ...(task.group_args ?? []).map((name) => [name, item]),
        ...(task.inputs ?? []).map((id) => [id, declared[id]]),
      ]),
      after: (task.upstream ?? []).map((id) => (branches.has(id) ? declared[id][task.id] : declared[id])),
      retries: task.retries ?? 0,
      retryDelay: "0s",
      mayFail: !leaves.has(task.id),
      ...(task.type !== "teardown" && { rule: task.trigger_rule }),
    };
    const children = tasks.filter(({ upstream }) => upstream?.includes(task.id)).map(({ id }) => id);
    const choices = [task.do, ...Object.values(task.by_index ?? {})].flatMap(({ value }) => value ?? []);
    const [method, more] = {
      plain: ["task"],
      setup: ["setup"],
      teardown: ["teardown"],
      branch: ["branch", { arms: [...new Set([...children, ...choices])] }],
      short_circuit: [
        "shortCircuit",
        { skips: task.ignore_downstream_trigger_rules === false ? "children" : "descendants" },
      ],
    }[task.type ?? "plain"];
    declared[task.id] = scope[method](task.id, { ...options, ...more }, bodyOf(task, tasks));
  }

  return dag(dagId, {}, (d) => {
    for (const task of tasks) {
      if (task.id in declared) continue;
      if (!task.group) {
        declare(d, task);
        continue;
      }
      const [over] = Object.values(groups[task.group].expand).map(listOf);
      d.groupEach(task.group, { over }, (g, item) => {
        for (const member of tasks) if (member.group === task.group) declare(g, member, item);
      });
    }
  });
}

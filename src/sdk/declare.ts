// The methods of `Scope`, without their types.
import { TRIGGER_RULES } from "../model/dag.js";
import { parseDuration } from "../model/duration.js";
import { isAsset } from "./assets.js";
import { sourcesAfter } from "./chain.js";
import {
  anything,
  arrayOf,
  type Check,
  callable,
  declareWith,
  duration,
  must,
  name,
  oneOf,
  record,
  shape,
} from "./checks.js";
import { branchResult, plainResult, sensorResult, shortCircuitResult } from "./conclusions.js";
import type { Body } from "./definition.js";
import { checkSameDag, type GroupNode, placeAfter, type TaskNode } from "./graph.js";
import { type Duration, inherit, millisecondsOf, POLICY_CHECKS } from "./policy.js";
import { listOf, reference, targetOf, withArms } from "./references.js";
import type { GroupOptions, Scope } from "./scope.js";
import { addTask, claimId, mappedGroupAt, type Place, sourcesOfList, type TaskOptions } from "./tasks.js";

const COMMON = { after: anything, produces: arrayOf(must("an asset()", isAsset)), ...POLICY_CHECKS };
const rule = oneOf(...TRIGGER_RULES);
const WIRING = { inputs: record, rule, ...COMMON };
const GROUP = { after: anything, defaults: shape(POLICY_CHECKS) };
const arms: Check = (value, where) => {
  arrayOf(name)(value, where);
  const names = value as string[];
  if (names.length === 0 || new Set(names).size < names.length) {
    throw new Error(`${where} must list at least one name, and none twice.`);
  }
};

const CHECKS = {
  empty: shape({ rule, ...COMMON }),
  task: shape(WIRING),
  teardown: shape({ inputs: record, ...COMMON }),
  branch: shape({ arms, ...WIRING }, ["arms"]),
  short_circuit: shape({ skips: oneOf("descendants", "children"), ...WIRING }),
  sensor: shape({ every: duration(1), giveUpAfter: duration(1), onGiveUp: oneOf("fail", "skip"), ...WIRING }, [
    "every",
    "giveUpAfter",
  ]),
  approval: shape({ prompt: name, rule, ...COMMON }, ["prompt"]),
  group: shape(GROUP),
  groupEach: shape({ over: anything, ...GROUP }, ["over"]),
};

type Build = (scope: Scope, item: unknown) => unknown;
type SensorOptions = TaskOptions & { every: Duration; giveUpAfter: Duration; onGiveUp?: "fail" | "skip" };

const resultOf = (task: TaskNode): unknown => reference({ kind: "task", task });

/** Checks a declaration, and answers the task's full id. */
function admit(place: Place, kind: keyof typeof CHECKS, id: string, options: TaskOptions, body?: unknown): string {
  const full = claimId(place, id, "task");
  const where = `Task "${full}"`;
  CHECKS[kind](options, where);
  if (kind !== "empty" && kind !== "approval") callable(body, `${where}: the body`);
  const decides = kind === "branch" || kind === "short_circuit";
  if (decides && Object.values(options.inputs ?? {}).some((input) => targetOf(input)?.kind === "each")) {
    throw new Error(`${where} decides once, so it cannot take each(). To decide per item, put it in a groupEach().`);
  }
  return full;
}

function plainTask(place: Place, role: "setup" | undefined, id: string, rest: unknown[]): unknown {
  if (typeof rest[0] === "function" && rest.length > 1) {
    throw new Error(`Task "${id}": the options come before the body, as in d.task(id, options, body).`);
  }
  const [options = {}, body] = (typeof rest[0] === "function" ? [{}, rest[0]] : rest) as [TaskOptions?, Body?];
  // A body that is given as `undefined` is a mistake, such as a wrong import, and not an empty task.
  const empty = rest.length === 0 || (rest.length === 1 && rest[0] !== undefined && !body && !options?.inputs);
  const full = admit(place, empty ? "empty" : "task", id, options, body);
  const traits = { operator: role ?? (empty ? "empty" : "task"), role };
  return resultOf(addTask(place, full, { options, traits, code: body && { body, conclude: plainResult } }));
}

function addGroup(
  place: Place,
  kind: "group" | "groupEach",
  id: string,
  options: GroupOptions & { over?: unknown },
  build: Build,
): unknown {
  const { graph, groups } = place;
  const full = claimId(place, id, "group");
  const where = `Group "${full}"`;
  CHECKS[kind](options, where);
  const outer = mappedGroupAt(place);
  if (outer && kind === "groupEach") {
    throw new Error(`${where} is inside the mapped group "${outer.id}", but mapping does not nest.`);
  }
  const over = kind === "groupEach" ? listOf(options.over, `${where}: over`) : undefined;
  const after = sourcesAfter(options, where);
  const sources = [...sourcesOfList(over), ...after];
  for (const { task } of sources) checkSameDag(graph, task, where);

  const group: GroupNode = { id: full, graph, parent: groups.at(-1), over, members: new Set(), after: [] };
  graph.groups.set(full, group);
  const scope = scopeAt({ graph, groups: [...groups, group], defaults: inherit(place.defaults, options.defaults) });
  const output = declareWith(where, build, scope, over && reference({ kind: "item", group }));
  placeAfter(sources, { kind: "group", group });
  return reference({ kind: "group", group }, { output });
}

export function scopeAt(place: Place): Scope {
  const methods: Record<keyof Scope, (id: string, options: never, body: never) => unknown> = {
    task: (id, ...rest: unknown[]) => plainTask(place, undefined, id, rest),
    setup: (id, ...rest: unknown[]) => plainTask(place, "setup", id, rest),

    teardown(id, options: TaskOptions, body: Body) {
      const full = admit(place, "teardown", id, options, body);
      const traits = { operator: "teardown", role: "teardown", rule: "all_done_setup_success" } as const;
      return resultOf(addTask(place, full, { options, traits, code: { body, conclude: plainResult } }));
    },

    branch(id, options: TaskOptions & { arms: string[] }, body: Body) {
      const full = admit(place, "branch", id, options, body);
      const code = { body, conclude: branchResult };
      const task = addTask(place, full, { options, traits: { operator: "branch" }, code });
      for (const arm of options.arms) task.arms.set(arm, new Set());
      return withArms(task);
    },

    shortCircuit(id, options: TaskOptions & { skips?: "descendants" | "children" }, body: Body) {
      const full = admit(place, "short_circuit", id, options, body);
      const code = { body, conclude: shortCircuitResult(options.skips ?? "descendants") };
      return resultOf(addTask(place, full, { options, traits: { operator: "short_circuit" }, code }));
    },

    sensor(id, options: SensorOptions, body: Body) {
      const full = admit(place, "sensor", id, options, body);
      const sensor = {
        everyMs: parseDuration(options.every),
        giveUpAfterMs: parseDuration(options.giveUpAfter),
        onGiveUp: options.onGiveUp ?? "fail",
      };
      const code = { body, conclude: sensorResult };
      return resultOf(addTask(place, full, { options, traits: { operator: "sensor", sensor }, code }));
    },

    approval(id, options: TaskOptions & { prompt: string }) {
      const full = admit(place, "approval", id, options);
      // A default time-out is meant for code, and would not give a person time to answer.
      const timeoutMs = millisecondsOf(options.timeout);
      const traits = { operator: "approval", kind: "approval", prompt: options.prompt, timeoutMs } as const;
      return resultOf(addTask(place, full, { options, traits }));
    },

    group: (id, options: GroupOptions, build: Build) => addGroup(place, "group", id, options, build),
    groupEach: (id, options: GroupOptions, build: Build) => addGroup(place, "groupEach", id, options, build),
  };
  return methods as Scope;
}

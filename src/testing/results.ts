import type { TrialResult } from "../engine/trial.js";
import { Refusal } from "../model/errors.js";
import type { InstanceState } from "../model/records.js";
import { didYouMean } from "../model/suggest.js";
import { RESULT_KEY } from "../model/values.js";
import { decodeValue } from "../values/codec.js";

export interface TaskResult {
  taskId: string;
  /** -1 unless the task is mapped. */
  mapIndex: number;
  state: InstanceState;
  /** How many tries it took; 0 if it never ran. */
  tries: number;
  value: unknown;
  /** The message of its last try's error. */
  error: string | undefined;
  /** What it pushed, by key. */
  xcoms: Record<string, unknown>;
  /** The commands, queries and requests that it ran. */
  recorded: { kind: string; text: string }[];
  /** Where the files that it saved are, by name. They are deleted when the process exits. */
  files: Record<string, string>;
}

export interface RunResult {
  state: "success" | "failed";
  /** Why it failed when no task is the cause, such as params that do not parse. */
  error: string | undefined;
  /** Every task instance, in the graph's order and then by index. */
  tasks: TaskResult[];
  /** One instance. Throws if there is none. */
  task(taskId: string, mapIndex?: number): TaskResult;
  assetEvents: { uri: string; payload: unknown }[];
  /** The callbacks that were called, with their error if they threw. */
  callbacks: { kind: string; taskId: string | undefined; error: string | undefined }[];
  /** The runs that its tasks asked for. */
  triggered: { dagId: string; params: unknown }[];
}

type PathOf = (file: { key: string }) => Promise<string>;

async function taskResultOf(instance: TrialResult["instances"][number], pathOf: PathOf): Promise<TaskResult> {
  const { taskId, mapIndex, state, tryNumber, error, details, values } = instance;
  const { [RESULT_KEY]: value, ...xcoms } = Object.fromEntries(
    [...values].map(([key, one]) => [key, decodeValue(one)]),
  );
  const files: TaskResult["files"] = {};
  for (const file of details?.files ?? []) files[file.name] = await pathOf(file);
  const recorded = details?.recorded ?? [];
  return { taskId, mapIndex, state, tries: tryNumber, value, error: error?.message, xcoms, recorded, files };
}

export async function runResultOf(trial: TrialResult, pathOf: PathOf): Promise<RunResult> {
  const tasks = await Promise.all(trial.instances.map((instance) => taskResultOf(instance, pathOf)));
  return {
    state: trial.run.state as RunResult["state"],
    error: trial.run.error?.message,
    tasks,
    task(taskId, mapIndex = -1) {
      const instances = tasks.filter((task) => task.taskId === taskId);
      const found = instances.find((task) => task.mapIndex === mapIndex);
      if (found) return found;
      const problem = instances.length
        ? `"${taskId}" has the map indexes ${instances[0]?.mapIndex} to ${instances.at(-1)?.mapIndex}, not ${mapIndex}.`
        : `There is no task "${taskId}".${didYouMean(taskId, new Set(tasks.map((task) => task.taskId)))}`;
      throw new Refusal("not_found", problem);
    },
    assetEvents: trial.assetEvents.map(({ uri, payload }) => ({
      uri,
      payload: payload ? decodeValue(payload) : undefined,
    })),
    callbacks: trial.callbacks.map(({ kind, target, error }) => ({
      kind,
      taskId: "alert" in target ? undefined : target.taskId,
      error: error?.message,
    })),
    triggered: trial.triggered.map(({ dagId, conf = "{}" }) => ({ dagId, params: JSON.parse(conf) })),
  };
}

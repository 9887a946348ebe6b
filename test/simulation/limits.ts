// Limits are judged on the executor's processes, never on the kernel's own meters.
import assert from "node:assert/strict";
import type { KernelOptions } from "../../src/kernel/state.js";
import type { TaskSpec } from "../../src/model/dag.js";
import type { InstanceKey } from "../../src/model/records.js";
import type { Process } from "./executor.js";
import { type MemoryLedger, nameOf } from "./memory-ledger.js";

export interface Floor {
  store: MemoryLedger;
  options: KernelOptions;
  processes: Map<string, Process>;
  /** The furthest that the clock has been. */
  latest: number;
}

export function hasProcess({ processes }: Floor, instance: InstanceKey) {
  for (const { instance: other } of processes.values()) {
    if (other?.runKey === instance.runKey && other.taskId === instance.taskId && other.mapIndex === instance.mapIndex) {
      return true;
    }
  }
  return false;
}

/** The limit that has no room for one more instance of a task, if any. */
export function fullLimit({ store, options, processes }: Floor, dagId: string, spec: TaskSpec) {
  const used = { all: 0, pool: 0, queue: 0, dag: 0, task: 0 };
  for (const other of processes.values()) {
    if (other.spec?.pool === spec.pool) used.pool += other.slots;
    if (other.job.kind !== "task") continue;
    used.all++;
    if (other.spec.queue === spec.queue) used.queue++;
    if (other.dagId === dagId) used.dag++;
    if (other.dagId === dagId && other.spec.id === spec.id && other.spec.concurrency) used.task++;
  }
  const slots = store.pools.get(spec.pool)?.slots ?? 0;
  if (used.all >= options.parallelism) return "parallelism";
  if (slots >= 0 && used.pool + spec.poolSlots > slots) return "pool";
  if (used.queue >= (options.queues[spec.queue] ?? Infinity)) return "queue";
  if (used.dag >= (store.specOf(store.dags.get(dagId)).maxActiveTasks ?? Infinity)) return "maxActiveTasks";
  return used.task >= (spec.concurrency ?? Infinity) ? "concurrency" : undefined;
}

function checkTurn(floor: Floor, { instance, spec }: Process) {
  for (const { run, tasks } of floor.store.rows.values()) {
    if (run.state !== "running") continue;
    for (const other of floor.store.specOf(run).tasks) {
      if (other.priority <= spec.priority) continue;
      const waits = tasks
        .get(other.id)
        .some(({ record }) => record.state === "scheduled" && !hasProcess(floor, record));
      assert(!waits || fullLimit(floor, run.dagId, other), `${nameOf(instance)} started before a more urgent task`);
    }
  }
}

export function checkLaunch(floor: Floor, process: Process) {
  const { job, instance, dagId, spec } = process;
  if (job.kind === "callback") {
    const twice = [...floor.processes.values()].some((other) => other.job.callback?.id === job.callback.id);
    assert(!twice, `Callback ${job.callback.id} runs twice at once`);
    assert(floor.store.callbacks.get(job.callback.id).state === "owed", "A callback that is not owed was started");
  }
  if (!instance) return;
  assert(!hasProcess(floor, instance), `${nameOf(instance)} has two live attempts`);
  if (job.kind !== "task") return;
  const full = fullLimit(floor, dagId, spec);
  assert(!full, `${nameOf(instance)} started beyond the limit: ${full}`);
  assert(floor.store.cell(instance).record.token === job.token, `${nameOf(instance)} started unrecorded`);
  checkTurn(floor, process);
  for (const source of Object.values(job.sources)) {
    const indexes = source.kind === "list" ? source.mapIndexes : source.kind === "value" ? [source.mapIndex] : [];
    for (const mapIndex of indexes) {
      const stored = floor.store.cell({ runKey: instance.runKey, taskId: source.taskId, mapIndex })?.values;
      assert(stored?.has("return_value"), `${nameOf(instance)} is given a value that is not stored`);
    }
  }
}

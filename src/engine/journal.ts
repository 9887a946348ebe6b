import type { Changes } from "../model/changes.js";
import type { DagSpec } from "../model/dag.js";
import {
  type AssetEventRecord,
  type CallbackRecord,
  type InstanceRecord,
  nameOfInstance,
  type RunRecord,
} from "../model/records.js";
import type { StoredValue } from "../model/values.js";

export type InstanceWithValues = InstanceRecord & { values: Map<string, StoredValue> };

/** Follows the commits of a trial, so that its result needs no query. */
export class Journal {
  readonly runs = new Map<number, RunRecord>();
  readonly instances = new Map<string, InstanceRecord>();
  readonly values = new Map<string, Map<string, StoredValue>>();
  readonly assetEvents: AssetEventRecord[] = [];
  readonly callbacks = new Map<number, CallbackRecord>();
  /** The instances that wait for a person's answer. */
  readonly asking = new Set<string>();

  note(changes: Changes): void {
    for (const { instance, key, value } of changes.values) {
      const values = (key === undefined ? undefined : this.values.get(nameOfInstance(instance))) ?? new Map();
      if (value) values.set(key, value);
      else values.delete(key);
      this.values.set(nameOfInstance(instance), values);
    }
    for (const key of changes.removedInstances) this.instances.delete(nameOfInstance(key));
    for (const instance of changes.instances) {
      const name = nameOfInstance(instance);
      this.instances.set(name, instance);
      this.asking[instance.state === "awaiting_input" ? "add" : "delete"](name);
    }
    for (const run of changes.runs) this.runs.set(run.key, run);
    for (const callback of changes.callbacks) this.callbacks.set(callback.id, callback);
    for (const event of changes.assetEvents) this.assetEvents.push(event);
  }

  get settled(): boolean {
    const runsEnded = [...this.runs.values()].every(({ endedAt }) => endedAt !== null);
    return runsEnded && [...this.callbacks.values()].every(({ state }) => state !== "owed");
  }

  instancesOf(runKey: number, spec: DagSpec): InstanceWithValues[] {
    const order = new Map(spec.tasks.map(({ id }, index) => [id, index]));
    return [...this.instances.values()]
      .filter((instance) => instance.runKey === runKey)
      .sort((a, b) => (order.get(a.taskId) ?? 0) - (order.get(b.taskId) ?? 0) || a.mapIndex - b.mapIndex)
      .map((instance) => ({ ...instance, values: this.values.get(nameOfInstance(instance)) ?? new Map() }));
  }
}

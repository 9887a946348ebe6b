// Says where each of a task's inputs is to be found.
import type { Axis, InputSpec, ListAxis } from "../model/dag.js";
import type { InputSource } from "./effects.js";
import type { Instance, Task } from "./entities.js";
import { lengthOf } from "./mapping.js";

const ABSENT: InputSource = { kind: "absent" };

function resultOf({ record }: Instance): InputSource {
  const { state, result, taskId, mapIndex } = record;
  return state === "success" && result ? { kind: "value", taskId, mapIndex } : ABSENT;
}

function itemOf({ task, record }: Instance, axisIndex: number): InputSource {
  const axes = task.spec.axes as Axis[];
  const lengths = axes.map((axis) => lengthOf(task, axis) as number);
  const stride = lengths.slice(axisIndex + 1).reduce((product, length) => product * length, 1);
  const index = Math.floor(record.mapIndex / stride) % (lengths[axisIndex] as number);
  const axis = axes[axisIndex] as ListAxis;
  if ("length" in axis) return { kind: "literal", axis: axisIndex, index, length: axis.length };
  const source = task.run.task(axis.from) as Task;
  if (source.spec.axes) return resultOf(source.withResults[index] as Instance);
  const { runKey, tryNumber, endedAt } = (source.instances[0] as Instance).record;
  return { kind: "item", taskId: axis.from, stamp: `${runKey}/${axis.from}/${tryNumber}/${endedAt}`, index };
}

/** The instances of `producer` whose results `instance` gets. */
function producersFor(instance: Instance, producer: Task): Instance[] {
  if (!producer.node.pairedWith(instance.task.node)) return producer.instances;
  const partner = producer.at(instance.record.mapIndex);
  return partner ? [partner] : [];
}

function sourceOf(instance: Instance, input: InputSpec): InputSource {
  if ("axis" in input) return itemOf(instance, input.axis);
  const producer = instance.task.run.task(input.task) as Task;
  if (producer.spec.axes && !producer.node.pairedWith(instance.task.node)) {
    return { kind: "list", taskId: input.task, mapIndexes: producer.withResults.map(({ record }) => record.mapIndex) };
  }
  const [only] = producersFor(instance, producer);
  return only ? resultOf(only) : ABSENT;
}

export function sourcesOf(instance: Instance): Record<string, InputSource> {
  const { inputs } = instance.task.spec;
  return Object.fromEntries(Object.entries(inputs).map(([name, input]) => [name, sourceOf(instance, input)]));
}

/** `all_success` promises a value for each input, and a task that was marked successful by hand may have left none. */
export function missingInput(instance: Instance): string | undefined {
  const { spec, run } = instance.task;
  if (spec.rule !== "all_success") return undefined;
  for (const [name, input] of Object.entries(spec.inputs)) {
    if ("axis" in input) continue;
    const producers = producersFor(instance, run.task(input.task) as Task);
    if (producers.some(({ record }) => record.marked && !record.result)) {
      return `The input "${name}" has no value: "${input.task}" was marked successful by hand. Clear it to get one.`;
    }
  }
  return undefined;
}

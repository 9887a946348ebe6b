// Loads one DAG file in a parser process, and says what it declares.
import { realpathSync } from "node:fs";
import { setImmediate as nextTurn } from "node:timers/promises";
import type { DagSpec } from "../../../model/dag.js";
import { type DagDefinition, observeDeclared } from "../../../sdk/definition.js";
import { framesOf } from "../frames.js";
import { absoluteIn, relativeTo } from "../layout.js";
import { errorAt, loadDags } from "../load.js";
import { specOf } from "../spec.js";
import type { LoadRequest, LoadResult } from "./messages.js";
import type { Recorder } from "./recorder.js";

/** The module whose top level made the DAG, perhaps by calling a factory elsewhere. */
function declaringModule({ origin }: DagDefinition): string | undefined {
  const frames = framesOf(origin.stack ?? "");
  // These are how the bundler starts a module that is required, or imported late.
  const start = frames.findIndex((frame) => /\b__(require|init)\d*$/.test(frame.function ?? ""));
  return frames.slice(0, start < 0 ? undefined : start).findLast((frame) => frame.own)?.file;
}

export async function inspect({ folder, file, root }: LoadRequest, recorder: Recorder): Promise<LoadResult> {
  const entry = relativeTo(root, realpathSync(absoluteIn(root, file)));
  const declared: DagDefinition[] = [];
  observeDeclared((definition) => declared.push(definition));
  const exported = await loadDags(folder, (access, path, recursive) => recorder.file(access, path, recursive));
  // A promise that the file left rejected is noticed only now.
  await nextTurn();
  if (recorder.refusal) throw recorder.refusal;

  const modules = new Map(declared.map((definition) => [definition, declaringModule(definition) ?? entry]));
  const isOwn = (definition: DagDefinition): boolean => (modules.get(definition) ?? entry) === entry;
  const forgotten = [...exported.values()].some(isOwn) ? undefined : declared.find(isOwn);
  if (forgotten) {
    const { id } = forgotten.draft;
    throw errorAt(forgotten, `DAG "${id}" is declared but not exported. Write: export const name = dag("${id}", ...)`);
  }
  const dags: DagSpec[] = [];
  for (const definition of exported.values()) dags.push(await specOf(definition, file));
  const passedOn = [...exported].filter(([, definition]) => !isOwn(definition));
  const declaredIn = Object.fromEntries(passedOn.map(([id, definition]) => [id, modules.get(definition) as string]));
  return { dags, declaredIn, readings: recorder.readings };
}

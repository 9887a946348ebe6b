// Finds what a request names, or refuses it with a suggestion.
import type { TaskSpec } from "../model/dag.js";
import type { InstanceRecord, RunRecord } from "../model/records.js";
import { didYouMean } from "../model/suggest.js";
import { may } from "../services/access/permissions.js";
import { type Dag, readDagIds, readDags } from "../store/views/dags.js";
import { findInstances } from "../store/views/instances.js";
import { findRun, type RunFilter } from "../store/views/runs.js";
import type { Search } from "../store/views/sql.js";
import { graphOf, listVersions, type Version } from "../store/views/versions.js";
import { notFound } from "./errors.js";
import { EVERY } from "./guard.js";
import { matches } from "./lists.js";
import type { Call } from "./route.js";

type Asker = Pick<Call, "platform" | "principal">;

/** The DAGs that a list may draw on. Undefined means all. */
export async function readableDagIds({ platform, principal }: Asker, search?: Search): Promise<string[] | undefined> {
  if (!principal.grants && !search) return undefined;
  return (await readDagIds(platform.database)).filter((id) => may(principal, "read", id) && matches(id, search));
}

export async function readableDags({ platform, principal }: Asker): Promise<Dag[]> {
  return (await readDags(platform.database)).filter(({ id }) => may(principal, "read", id));
}

export async function requireDag(call: Asker, id: string): Promise<Dag> {
  const [dag] = await readDags(call.platform.database, id);
  if (dag) return dag;
  const known = (await readableDagIds(call)) ?? (await readDagIds(call.platform.database));
  throw notFound(`There is no DAG "${id}".${didYouMean(id, known)}`);
}

export async function requireVersion(call: Asker, dagId: string, number: number | undefined): Promise<Version> {
  const { version: latest } = await requireDag(call, dagId);
  if (number === undefined) return latest;
  const page = { limit: 1, offset: 0, order: [] };
  const [version] = (await listVersions(call.platform.database, { dagIds: [dagId], number }, page)).items;
  if (version) return version;
  throw notFound(`The DAG "${dagId}" has no version ${number}. Its latest is ${latest.number}.`);
}

export async function requireTask(call: Asker, versionId: number, taskId: string): Promise<TaskSpec> {
  const { tasks } = await graphOf(call.platform.database, versionId);
  const task = tasks.get(taskId);
  if (task) return task;
  throw notFound(`There is no task "${taskId}".${didYouMean(taskId, tasks.keys())}`);
}

export interface RunParams {
  dag_id: string;
  dag_run_id: string;
}

export interface TaskParams extends RunParams {
  task_id: string;
  map_index?: number;
}

export async function requireRun(call: Asker, { dag_id, dag_run_id }: RunParams): Promise<RunRecord> {
  const run = await findRun(call.platform.database, dag_id, dag_run_id);
  if (run) return run;
  await requireDag(call, dag_id);
  throw notFound(`The DAG "${dag_id}" has no run "${dag_run_id}".`);
}

export async function requireInstance(
  call: Asker,
  params: TaskParams,
  mapIndex: number,
): Promise<{ run: RunRecord; instance: InstanceRecord }> {
  const { database } = call.platform;
  const run = await requireRun(call, params);
  const key = { runKey: run.key, taskId: params.task_id };
  const [instance] = await findInstances(database, { ...key, mapIndex }, 1);
  if (instance) return { run, instance };
  await requireTask(call, run.versionId, key.taskId);
  if (mapIndex < 0) throw notFound(`The task "${key.taskId}" is mapped: give a map index.`);
  throw notFound(`The task "${key.taskId}" has no instance with the map index ${mapIndex}.`);
}

/** The runs that a list's path names, where `~` stands for all that the caller may read. */
export async function scopeOf(
  call: Asker,
  { dag_id, dag_run_id = EVERY }: { dag_id: string; dag_run_id?: string },
  dagSearch?: Search,
): Promise<Pick<RunFilter, "dagIds" | "runIds">> {
  const runIds = dag_run_id === EVERY ? undefined : [dag_run_id];
  if (dag_id === EVERY) return { dagIds: await readableDagIds(call, dagSearch), runIds };
  await (runIds ? requireRun(call, { dag_id, dag_run_id }) : requireDag(call, dag_id));
  return { dagIds: matches(dag_id, dagSearch) ? [dag_id] : [], runIds };
}

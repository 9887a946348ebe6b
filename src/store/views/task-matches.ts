// Filters on what only a DAG's graph knows, such as a task's pool.
import { sql } from "kysely";
import type { TaskSpec } from "../../model/dag.js";
import type { Session } from "../database.js";
import { listed } from "../prepared.js";
import { all, oneOf, rowsOf, type Sql } from "./sql.js";
import { loadGraphs } from "./versions.js";

export type TaskTest = (task: TaskSpec) => boolean;

export interface TaskMatches {
  /** Holds for the instances of the tasks that pass. */
  condition: Sql;
  /** The DAGs that have such a task, in any version. */
  dagIds: string[];
  /** Those of them in which a task passes in some versions only. Tallies do not tell versions apart. */
  changedDagIds: string[];
  /** Whether the task passes, and its DAG is not among the changed. */
  alwaysPasses(dagId: string, taskId: string): boolean;
}

export async function matchTasks(session: Session, dagIds: string[] | undefined, test: TaskTest): Promise<TaskMatches> {
  const versions = await rowsOf<{ id: number; dag_id: string }>(
    session,
    sql`select id, dag_id from versions where ${all([oneOf("dag_id", dagIds)])}`,
  );
  const graph = await loadGraphs(
    session,
    versions.map(({ id }) => id),
  );
  const names: string[] = [];
  const verdicts = new Map<string, boolean>();
  const [matched, changed] = [new Set<string>(), new Set<string>()];
  for (const { id, dag_id } of versions) {
    for (const task of graph(id).tasks.values()) {
      const [name, passes] = [`${dag_id} ${task.id}`, test(task)];
      if (verdicts.get(name) === !passes) changed.add(dag_id);
      verdicts.set(name, passes);
      if (!passes) continue;
      matched.add(dag_id);
      names.push(`${id}:${task.id}`);
    }
  }
  // The list goes as one parameter, since it may be longer than a statement's limit.
  const list = sql`select value from ${listed(session.dialect, JSON.stringify(names))}`;
  return {
    condition: sql`instances.version_id || ':' || instances.task_id in (${list})`,
    dagIds: [...matched],
    changedDagIds: [...changed],
    alwaysPasses: (dagId, taskId) => !changed.has(dagId) && verdicts.get(`${dagId} ${taskId}`) === true,
  };
}

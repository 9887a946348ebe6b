// The lists that several commands read whole.
import type { Client, ResultOf } from "../api/client.js";
import { Refusal } from "../model/errors.js";
import type { RunPath } from "./runs.js";
import { everyPage } from "./session.js";

type Dag = ResultOf<"GET /api/v2/dags/{dag_id}">;
export type Instance = ResultOf<"GET /api/v2/dags/{dag_id}/dagRuns/{dag_run_id}/taskInstances/{task_id}">;

export const allDags = (api: Client): Promise<Dag[]> =>
  everyPage(async (query) => (await api.call("GET /api/v2/dags", { query })).dags);

export async function dagsMatching(api: Client, wanted: RegExp): Promise<string[]> {
  const ids = (await allDags(api)).map(({ dag_id }) => dag_id).filter((id) => wanted.test(id));
  if (ids.length === 0) throw new Refusal("not_found", `No DAG's id matches ${wanted}.`);
  return ids;
}

export const taskIdsOf = async (api: Client, dag_id: string): Promise<string[]> =>
  (await api.call("GET /api/v2/dags/{dag_id}/tasks", { params: { dag_id } })).tasks.map(({ task_id }) => task_id);

export const instancesOf = (api: Client, params: RunPath): Promise<Instance[]> =>
  everyPage(
    async (query) =>
      (await api.call("GET /api/v2/dags/{dag_id}/dagRuns/{dag_run_id}/taskInstances", { params, query }))
        .task_instances,
  );

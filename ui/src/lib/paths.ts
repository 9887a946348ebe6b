import type { RunRef, TaskRef } from "./shapes.js";

export { type Search, withSearch } from "../../../src/api/client.js";

export const BASE_PATH = new URL(document.baseURI).pathname.replace(/\/$/, "");

export const dagPath = (dagId: string): string => `/dags/${encodeURIComponent(dagId)}`;

export const runPath = ({ dag_id, dag_run_id }: RunRef): string =>
  `${dagPath(dag_id)}/runs/${encodeURIComponent(dag_run_id)}`;

export const taskPath = ({ task_id, map_index = -1, ...run }: TaskRef): string =>
  `${runPath(run)}/tasks/${encodeURIComponent(task_id)}${map_index < 0 ? "" : `/mapped/${map_index}`}`;

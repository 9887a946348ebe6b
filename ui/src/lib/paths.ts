import type { RunRef, TaskRef } from "./shapes.js";

export const BASE_PATH = new URL(document.baseURI).pathname.replace(/\/$/, "");

export const dagPath = (dagId: string): string => `/dags/${encodeURIComponent(dagId)}`;

export const runPath = ({ dag_id, dag_run_id }: RunRef): string =>
  `${dagPath(dag_id)}/runs/${encodeURIComponent(dag_run_id)}`;

export const taskPath = ({ task_id, map_index = -1, ...run }: TaskRef): string =>
  `${runPath(run)}/tasks/${encodeURIComponent(task_id)}${map_index < 0 ? "" : `/mapped/${map_index}`}`;

export type Search = Record<string, string | number | boolean | string[] | null | undefined>;

export function withSearch(path: string, search: Search): string {
  const pairs = Object.entries(search).flatMap(([name, value]) =>
    [value ?? []].flat().map((item) => [name, String(item)]),
  );
  return pairs.length > 0 ? `${path}?${new URLSearchParams(pairs)}` : path;
}

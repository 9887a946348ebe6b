import { useParams } from "react-router";
import { runPath, taskPath, withSearch } from "../../lib/paths.js";
import { useSearch } from "../../lib/search.js";

/** What the left side of the workspace keeps while another run or task is chosen. */
const KEPT = ["view", "runs", "skip", "until", "run_state", "run_type", "task", "flow"];

interface Selection {
  dagId: string;
  runId?: string;
  taskId?: string;
  mapIndex?: number;
  /** For the left side, as a query string. */
  kept: string;
}

export function useSelection(): Selection {
  const { dagId = "", runId, taskId, mapIndex } = useParams();
  const [search] = useSearch();
  const kept = withSearch("", Object.fromEntries(KEPT.map((name) => [name, search.get(name)])));
  return { dagId, runId, taskId, mapIndex: mapIndex === undefined ? undefined : Number(mapIndex), kept };
}

export const pathTo = (
  { dagId: dag_id, kept }: Pick<Selection, "dagId" | "kept">,
  dag_run_id: string,
  task_id?: string,
): string =>
  (task_id === undefined ? runPath({ dag_id, dag_run_id }) : taskPath({ dag_id, dag_run_id, task_id })) + kept;

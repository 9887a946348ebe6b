import { useMemo } from "react";
import { useApi } from "../../lib/api.js";
import type { Graph, RunDetails, RunRef, TaskSummary } from "../../lib/shapes.js";
import { useSelection } from "./selection.js";

/** A run with the graph of its own version. With no run, the latest graph. */
export function useRunWithGraph(run: RunRef | undefined): {
  details?: RunDetails;
  graph?: Graph;
  summaries: Map<string, TaskSummary>;
  error: Error | null;
} {
  const params = { dag_id: useSelection().dagId };
  const details = useApi(
    "GET /api/millrace/dags/{dag_id}/runs/{dag_run_id}",
    { params: run as RunRef },
    { enabled: Boolean(run), keep: true },
  );
  const version_number = details.data?.run.dag_versions[0]?.version_number;
  const options = { enabled: !run || version_number !== undefined, fixed: version_number !== undefined, keep: true };
  const graph = useApi("GET /api/millrace/dags/{dag_id}/graph", { params, query: { version_number } }, options);
  const summaries = useMemo(
    () => new Map(details.data?.tasks.map((task) => [task.task_id, task])),
    [details.data?.tasks],
  );
  return { details: details.data, graph: graph.data, summaries, error: details.error ?? graph.error };
}

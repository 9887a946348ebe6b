import type { Project } from "../faults/standalone-project.js";

export async function approve({ api }: Project, dag_run_id: string): Promise<void> {
  await api.call("PATCH /api/v2/dags/{dag_id}/dagRuns/{dag_run_id}/taskInstances/{task_id}/{map_index}/hitlDetails", {
    params: { dag_id: "kept", dag_run_id, task_id: "approve", map_index: -1 },
    body: { chosen_options: ["Approve"] },
  });
}

export async function isWaitingForApproval(project: Project, runId: string): Promise<boolean> {
  const unfinished = (await project.instances("kept", runId)).filter(({ state }) => state !== "success");
  return unfinished.length === 2 && unfinished.some(({ state }) => state === "awaiting_input");
}

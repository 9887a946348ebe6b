import type { ReactNode } from "react";
import { useNavigate } from "react-router";
import { ActionDialog } from "../components/dialog.js";
import { Loaded } from "../components/feedback.js";
import { Field, optionalTextOf } from "../components/fields.js";
import { api, useApi } from "../lib/api.js";
import { runPath } from "../lib/paths.js";
import { useConfForm } from "./conf-form.js";

interface Props {
  dagId: string;
  /** JSON text to start from. */
  conf?: string;
  /** The asset that the run is to produce. */
  asset?: { id: number; name: string };
}

export function TriggerDialog({ dagId, conf, asset }: Props): ReactNode {
  const navigate = useNavigate();
  const params = { dag_id: dagId };
  const dag = useApi("GET /api/v2/dags/{dag_id}/details", { params });
  const form = useConfForm(dag.data?.params_schema, conf);
  async function trigger(data: FormData): Promise<string> {
    const body = {
      conf: form.read(),
      logical_date: optionalTextOf(data, "date"),
      dag_run_id: optionalTextOf(data, "id"),
      note: optionalTextOf(data, "note"),
    };
    const run = await (asset
      ? api.call("POST /api/v2/assets/{asset_id}/materialize", { params: { asset_id: asset.id }, body })
      : api.call("POST /api/v2/dags/{dag_id}/dagRuns", { params, body }));
    void navigate(runPath(run));
    return `Triggered ${dagId}.`;
  }
  return (
    <ActionDialog title={asset ? `Materialise ${asset.name}` : `Trigger ${dagId}`} confirm="Trigger" action={trigger}>
      <Loaded query={dag}>
        {({ is_paused, timezone }) => (
          <>
            {asset && <p>This starts a run of {dagId}, which produces it.</p>}
            {is_paused && (
              <p className="notice">The DAG is paused. This run will go ahead, and the DAG stays paused.</p>
            )}
            {form.fields}
            <details>
              <summary>Date, run id and note</summary>
              <div className="stack">
                <Field
                  label="Logical date"
                  name="date"
                  placeholder="Now"
                  hint={`A date or a time, such as 2025-01-31 or 2025-01-31T06:00, in ${timezone}.`}
                />
                <Field label="Run id" name="id" placeholder="Made for you" />
                <Field label="Note" name="note" />
              </div>
            </details>
          </>
        )}
      </Loaded>
    </ActionDialog>
  );
}

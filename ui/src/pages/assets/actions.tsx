import { Play, Zap } from "lucide-react";
import type { ReactNode } from "react";
import { checkedJson } from "../../actions/params.js";
import { TriggerDialog } from "../../actions/trigger.js";
import { Button } from "../../components/button.js";
import { ActionDialog } from "../../components/dialog.js";
import { TextField, textOf } from "../../components/fields.js";
import { useCanWrite } from "../../lib/access.js";
import { api, rawJson } from "../../lib/api.js";
import type { Asset } from "../../lib/shapes.js";

export const dagsOf = (uses: { dag_id: string }[]): string[] => [...new Set(uses.map(({ dag_id }) => dag_id))];

export function AssetActions({ asset }: { asset: Asset }): ReactNode {
  const canWrite = useCanWrite();
  const [producer, ...others] = dagsOf(asset.producing_tasks);
  const consumers = dagsOf(asset.scheduled_dags);
  async function post(form: FormData): Promise<string> {
    const extra = rawJson(checkedJson(textOf(form, "payload").trim() || "{}", "The payload"));
    await api.call("POST /api/v2/assets/events", { body: { asset_id: asset.id, extra } });
    return "Posted the event.";
  }
  const posting = (
    <ActionDialog title={`Post an event for ${asset.name}`} confirm="Post" action={post}>
      <p>
        {consumers.length > 0
          ? `It goes to ${consumers.join(", ")}. No producer runs.`
          : "No DAG consumes this asset, so nothing will start."}
      </p>
      <TextField label="Payload" name="payload" hint="A JSON object." placeholder="{}" rows={5} />
    </ActionDialog>
  );
  return (
    <>
      {producer && others.length === 0 && canWrite({ dag_id: producer }) && (
        <Button icon={Play} opens={<TriggerDialog dagId={producer} asset={asset} />}>
          Materialise
        </Button>
      )}
      {asset.can_post_event && (
        <Button icon={Zap} opens={posting}>
          Post event
        </Button>
      )}
    </>
  );
}

import { Ban, Eraser, Flag, Trash2 } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Button } from "../components/button.js";
import { ActionDialog } from "../components/dialog.js";
import { Segments } from "../components/fields.js";
import { StateLabel } from "../components/state.js";
import { api } from "../lib/api.js";
import { plural } from "../lib/format.js";
import type { Run } from "../lib/shapes.js";
import { isLive } from "../lib/states.js";
import { ConfirmEach } from "./confirm.js";
import { forEach } from "./each.js";
import { ClearDialog } from "./tasks.js";

const RUN = "/api/v2/dags/{dag_id}/dagRuns/{dag_run_id}";
const MARKS = ["success", "failed"] as const;

const nameOf = ({ dag_id, dag_run_id }: Run): string => `${dag_id} · ${dag_run_id}`;
const mark = (params: Run, state: (typeof MARKS)[number]): Promise<unknown> =>
  api.call(`PATCH ${RUN}`, { params, body: { state } });

function MarkDialog({ runs }: { runs: Run[] }): ReactNode {
  const [state, setState] = useState<(typeof MARKS)[number]>("success");
  const what = plural(runs.length, "run");
  const tasksToo = state === "success" ? " Tasks that have failed or not ended will be marked success too." : "";
  const data = {
    summary: `${what} will be marked ${state}. Tasks that are running will be stopped.${tasksToo}`,
    items: runs.map((run) => ({ key: nameOf(run), content: nameOf(run) })),
  };
  async function action(): Promise<string> {
    await forEach(runs, (run) => mark(run, state));
    return `${what} marked ${state}.`;
  }
  return (
    <ActionDialog title={`Mark ${what}`} confirm={`Mark ${state}`} preview={{ data }} action={action}>
      <Segments
        label="New state"
        options={MARKS.map((one) => [one, <StateLabel key={one} state={one} />] as const)}
        value={state}
        onChange={setState}
      />
    </ActionDialog>
  );
}

export function RunActions({ runs, onDeleted }: { runs: Run[]; onDeleted?(): void }): ReactNode {
  const [live, ended] = [runs.filter(isLive), runs.filter((run) => !isLive(run))];
  const each = { noun: "run", nameOf, danger: true };
  const cancel = (
    <ConfirmEach
      {...each}
      verb="Cancel"
      items={live}
      summary="Running tasks are stopped, teardowns still run, and the run ends as failed."
      apply={(run) => mark(run, "failed")}
    />
  );
  const remove = (
    <ConfirmEach
      {...each}
      verb="Delete"
      items={ended}
      summary="Its tasks, values, logs and files go too. This cannot be undone."
      apply={(params) => api.call(`DELETE ${RUN}`, { params }).then(onDeleted)}
    />
  );
  return (
    <>
      {live.length > 0 && (
        <Button icon={Ban} opens={cancel}>
          Cancel run
        </Button>
      )}
      <Button
        icon={Eraser}
        opens={<ClearDialog targets={runs} onlyFailed={runs.every(({ state }) => state === "failed")} />}
      >
        Clear
      </Button>
      <Button icon={Flag} opens={<MarkDialog runs={runs} />}>
        Mark
      </Button>
      {ended.length > 0 && <Button icon={Trash2} label="Delete" opens={remove} />}
    </>
  );
}

import { ChevronsDownUp, ChevronsUpDown } from "lucide-react";
import type { ReactNode } from "react";
import { useNavigate } from "react-router";
import { Button } from "../../components/button.js";
import { Select } from "../../components/fields.js";
import { Glyph } from "../../components/state.js";
import { useApi } from "../../lib/api.js";
import { dateOf, formatTime } from "../../lib/format.js";
import { zone } from "../../lib/preferences.js";
import type { RunBrief } from "../../lib/shapes.js";
import { labelOf } from "../../lib/states.js";
import { useStore } from "../../lib/store.js";
import type { Folding } from "./outline.js";
import { pathTo, useSelection } from "./selection.js";

export function FoldButton({
  groups,
  folding: { folded, set },
}: {
  groups: { id: string }[];
  folding: Folding;
}): ReactNode {
  if (groups.length === 0) return null;
  if (folded.size > 0) return <Button icon={ChevronsUpDown} label="Unfold all groups" onClick={() => set(new Set())} />;
  return (
    <Button icon={ChevronsDownUp} label="Fold all groups" onClick={() => set(new Set(groups.map(({ id }) => id)))} />
  );
}

export function RunPicker({ run }: { run: RunBrief }): ReactNode {
  const [selection, navigate, timeZone] = [useSelection(), useNavigate(), useStore(zone)];
  const { data } = useApi("GET /api/millrace/dags/{dag_id}/durations", {
    params: { dag_id: selection.dagId },
    query: { limit: 50 },
  });
  const runs: RunBrief[] = data?.runs.some(({ dag_run_id }) => dag_run_id === run.dag_run_id)
    ? data.runs
    : [run, ...(data?.runs ?? [])];
  return (
    <>
      <Glyph state={run.state} />
      <Select
        aria-label="Run"
        value={run.dag_run_id}
        options={runs.map((one) => [
          one.dag_run_id,
          `${formatTime(dateOf(one), timeZone)} · ${one.run_type.replace("_", " ")} · ${labelOf(one.state)}`,
        ])}
        onChange={({ target }) => void navigate(pathTo(selection, target.value, selection.taskId))}
      />
    </>
  );
}

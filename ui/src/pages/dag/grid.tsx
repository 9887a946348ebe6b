import { ChevronLeft, ChevronRight, ListFilter } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Button } from "../../components/button.js";
import { Loaded } from "../../components/feedback.js";
import { SearchFilter, SelectFilter } from "../../components/filters.js";
import { type QueryOf, useApi } from "../../lib/api.js";
import { sentenceCase } from "../../lib/format.js";
import { useSearch } from "../../lib/search.js";
import { labelOf, RUN_STATES, RUN_TYPES } from "../../lib/states.js";
import { FoldButton } from "./controls.js";
import { Matrix } from "./matrix.js";
import { useFolding } from "./outline.js";
import { useSelection } from "./selection.js";

const GRID = "GET /api/millrace/dags/{dag_id}/grid";
const USUAL_RUNS = 25;

export function GridView({ shownRunId }: { shownRunId?: string }): ReactNode {
  const [{ dagId }, [search, change], folding] = [useSelection(), useSearch(), useFolding()];
  const [filtering, setFiltering] = useState(["run_state", "run_type", "until"].some((name) => search.has(name)));
  const [limit, offset] = [Number(search.get("runs") ?? USUAL_RUNS), Number(search.get("skip"))];
  const query = {
    limit,
    offset,
    state: search.getAll("run_state"),
    run_type: search.getAll("run_type"),
    date_lte: search.get("until") ?? undefined,
  };
  const grid = useApi(GRID, { params: { dag_id: dagId }, query: query as QueryOf<typeof GRID> }, { keep: true });
  return (
    <>
      <div className="toolbar">
        <SearchFilter name="task" label="Find a task" />
        <SelectFilter
          name="runs"
          label="Runs shown"
          all={`${USUAL_RUNS} runs`}
          options={["10", "50", "100", "200"].map((count) => [count, `${count} runs`])}
        />
        <div className="line push">
          <FoldButton groups={grid.data?.groups ?? []} folding={folding} />
          <Button
            icon={ListFilter}
            label="Filter the runs"
            aria-expanded={filtering}
            onClick={() => setFiltering(!filtering)}
          />
          <Button
            icon={ChevronLeft}
            label="Earlier runs"
            disabled={!grid.data?.more}
            onClick={() => change({ skip: offset + limit })}
          />
          <Button
            icon={ChevronRight}
            label="Later runs"
            disabled={offset === 0}
            onClick={() => change({ skip: Math.max(0, offset - limit) || undefined })}
          />
        </div>
      </div>
      {filtering && (
        <div className="toolbar">
          <SelectFilter
            name="run_state"
            label="Run state"
            all="Any state"
            options={RUN_STATES.map((state) => [state, labelOf(state)])}
          />
          <SelectFilter
            name="run_type"
            label="Run type"
            all="Any type"
            options={RUN_TYPES.map((type) => [type, sentenceCase(type)])}
          />
          <input
            type="date"
            aria-label="Up to this date, in UTC"
            title="Up to this date, in UTC"
            defaultValue={search.get("until") ?? ""}
            onChange={({ target }) =>
              change({ until: target.value >= "1000" ? target.value : undefined, skip: undefined })
            }
          />
        </div>
      )}
      <Loaded query={grid}>
        {(data) => <Matrix grid={data} folding={folding} filter={search.get("task") ?? ""} shownRunId={shownRunId} />}
      </Loaded>
    </>
  );
}

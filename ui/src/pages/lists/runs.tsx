import type { ReactNode } from "react";
import { useParams } from "react-router";
import { RunActions } from "../../actions/runs.js";
import { LinkedFilters, SearchFilter, SelectFilter, StateFilter } from "../../components/filters.js";
import { DagLink, RunLink } from "../../components/links.js";
import { Page } from "../../components/page.js";
import { StateLabel } from "../../components/state.js";
import { List } from "../../components/table.js";
import { Duration, Time } from "../../components/time.js";
import { useCanWrite } from "../../lib/access.js";
import { EVERY, useApi } from "../../lib/api.js";
import { dateOf, sentenceCase } from "../../lib/format.js";
import { useListQuery } from "../../lib/search.js";
import { RUN_STATES, RUN_TYPES } from "../../lib/states.js";

const LIST = "GET /api/v2/dags/{dag_id}/dagRuns";
const LINKED = {
  active_since: "Active since",
  end_date_gte: "Ended from",
  end_date_lt: "Ended before",
  date_gte: "Dated from",
  date_lte: "Dated up to",
  backfill_id: "Backfill",
  late: "Late",
};

/** Of the DAG in the URL, or else of all. */
export function RunList(): ReactNode {
  const { dagId: dag_id = EVERY } = useParams();
  const all = dag_id === EVERY;
  const canWrite = useCanWrite();
  const names = [
    "dag_id_pattern",
    "run_id_pattern",
    "state",
    "run_type",
    ...(Object.keys(LINKED) as (keyof typeof LINKED)[]),
  ] as const;
  const query = useListQuery<typeof LIST>([...names], { order_by: [all ? "-id" : "-date"] });
  return (
    <List
      noun="run"
      query={useApi(LIST, { params: { dag_id }, query }, { keep: true })}
      rows={({ dag_runs }) => dag_runs}
      keyOf={(run) => `${run.dag_id} ${run.dag_run_id}`}
      hint="Trigger a DAG, or wait for its schedule."
      bulk={{ allows: canWrite, actions: (runs) => <RunActions runs={runs} /> }}
      filters={
        <>
          {all && <SearchFilter name="dag_id_pattern" label="Search DAGs" />}
          <SearchFilter name="run_id_pattern" label="Search run ids" />
          <StateFilter name="state" states={RUN_STATES} />
          <SelectFilter
            name="run_type"
            label="Type"
            all="Any type"
            options={RUN_TYPES.map((type) => [type, sentenceCase(type)])}
          />
          <LinkedFilters labels={LINKED} />
        </>
      }
      columns={[
        { title: "State", sort: "state", cell: (run) => <StateLabel state={run.state} /> },
        all && { title: "DAG", sort: "dag_id", cell: (run) => <DagLink {...run} /> },
        { title: "Run", sort: "run_id", cell: (run) => <RunLink {...run} /> },
        { title: "Date", sort: "date", minor: true, cell: (run) => <Time value={dateOf(run)} /> },
        { title: "Type", minor: true, cell: (run) => sentenceCase(run.run_type) },
        { title: "Started", sort: "start_date", minor: true, cell: (run) => <Time value={run.start_date} relative /> },
        { title: "Duration", sort: "duration", kind: "number", cell: (run) => <Duration of={run} /> },
        {
          title: "Note",
          kind: "fill",
          minor: true,
          cell: ({ note, error }) => <span title={note ?? error?.message}>{note ?? error?.message}</span>,
        },
      ]}
    />
  );
}

export function Runs(): ReactNode {
  return (
    <Page title="Runs">
      <RunList />
    </Page>
  );
}

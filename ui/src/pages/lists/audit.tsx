import type { ReactNode } from "react";
import { useParams } from "react-router";
import { SearchFilter } from "../../components/filters.js";
import { DagLink, RunLink, TaskLink } from "../../components/links.js";
import { Page } from "../../components/page.js";
import { Peek } from "../../components/peek.js";
import { List } from "../../components/table.js";
import { Time } from "../../components/time.js";
import { useApi } from "../../lib/api.js";
import { useListQuery } from "../../lib/search.js";

const LIST = "GET /api/v2/eventLogs";

/** Of the DAG in the URL, or else of everything. */
export function AuditList(): ReactNode {
  const { dagId } = useParams();
  const query = useListQuery<typeof LIST>(["event_pattern", "owner_pattern", "dag_id_pattern"], {
    dag_id: dagId,
    order_by: ["-event_log_id"],
  });
  return (
    <List
      noun="event"
      query={useApi(LIST, { query }, { keep: true })}
      rows={({ event_logs }) => event_logs}
      keyOf={(entry) => entry.event_log_id}
      hint="Every change that a person makes is recorded here."
      filters={
        <>
          <SearchFilter name="event_pattern" label="Search events" />
          <SearchFilter name="owner_pattern" label="Search users" />
          {!dagId && <SearchFilter name="dag_id_pattern" label="Search DAGs" />}
        </>
      }
      columns={[
        { title: "When", sort: "event_log_id", cell: ({ when }) => <Time value={when} /> },
        { title: "Who", cell: ({ owner }) => owner },
        { title: "Event", cell: ({ event }) => <code>{event}</code> },
        !dagId && { title: "DAG", cell: ({ dag_id }) => dag_id && <DagLink dag_id={dag_id} /> },
        {
          title: "Run or task",
          minor: true,
          cell({ dag_id, run_id: dag_run_id, task_id, map_index }) {
            if (!dag_id || !dag_run_id) return null;
            return task_id ? (
              <TaskLink {...{ dag_id, dag_run_id, task_id }} map_index={map_index ?? undefined} />
            ) : (
              <RunLink {...{ dag_id, dag_run_id }} />
            );
          },
        },
        { title: "Details", kind: "fill", cell: ({ event, extra }) => extra && <Peek title={event} json={extra} /> },
      ]}
    />
  );
}

export function Audit(): ReactNode {
  return (
    <Page title="Audit log">
      <AuditList />
    </Page>
  );
}

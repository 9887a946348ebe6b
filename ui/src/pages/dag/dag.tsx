import { CalendarClock, History, Play } from "lucide-react";
import type { ReactNode } from "react";
import { Link, Outlet, useLocation, useParams } from "react-router";
import { BackfillDialog } from "../../actions/backfill.js";
import { PauseSwitch, StarButton } from "../../actions/dags.js";
import { TriggerDialog } from "../../actions/trigger.js";
import { Button } from "../../components/button.js";
import { Empty } from "../../components/feedback.js";
import { Page, Tabs } from "../../components/page.js";
import { Time } from "../../components/time.js";
import { ApiError, useApi } from "../../lib/api.js";
import { dagPath, withSearch } from "../../lib/paths.js";
import { useSearch } from "../../lib/search.js";
import type { DagDetails } from "../../lib/shapes.js";

const VIEWS = { Grid: undefined, Graph: "graph", Gantt: "gantt" };
const SECTIONS = {
  Runs: "runs",
  Tasks: "tasks",
  Calendar: "calendar",
  Durations: "durations",
  Code: "code",
  Backfills: "backfills",
  "Audit log": "events",
  Details: "details",
};

function About({ dag }: { dag: DagDetails }): ReactNode {
  return (
    <>
      <PauseSwitch dag={dag} />
      <span className="dotted">
        <span className="state" title={dag.timetable_summary ?? undefined}>
          <CalendarClock /> {dag.timetable_description}
        </span>
        {dag.next_dagrun_run_after && !dag.is_paused && (
          <span>
            next <Time value={dag.next_dagrun_run_after} relative />
          </span>
        )}
        {dag.owners.map((owner) => (
          <span key={owner}>{owner}</span>
        ))}
      </span>
      {dag.is_paused && <span className="tag">Paused</span>}
      {dag.is_stale && <span className="tag">File removed</span>}
      {dag.has_import_errors && (
        <Link to="/import_errors" className="pill" data-state="failed">
          Its file no longer loads
        </Link>
      )}
      <div className="row push">
        <StarButton dagId={dag.dag_id} />
        {dag.can_write && !dag.is_stale && (
          <>
            {dag.is_backfillable && (
              <Button icon={History} opens={<BackfillDialog dag={dag} />}>
                Backfill
              </Button>
            )}
            <Button icon={Play} tone="primary" opens={<TriggerDialog dagId={dag.dag_id} />}>
              Trigger
            </Button>
          </>
        )}
      </div>
    </>
  );
}

export function DagPage(): ReactNode {
  const { dagId = "", runId, taskId } = useParams();
  const [{ pathname }, [search]] = [useLocation(), useSearch()];
  const { data, error } = useApi("GET /api/v2/dags/{dag_id}/details", { params: { dag_id: dagId } });
  if (error instanceof ApiError && error.status < 500) {
    return (
      <Page title={dagId}>
        <Empty title={error.message}>
          <Link to="/dags">See all DAGs</Link>
        </Empty>
      </Page>
    );
  }
  const section = runId ? undefined : taskId ? "durations" : pathname.split("/")[3] || undefined;
  const tabs = [
    // These three keep the chosen run and task.
    ...Object.entries(VIEWS).map(([title, view]) => ({
      title,
      to: withSearch(runId ? pathname : dagPath(dagId), { view }),
      current: !section && (search.get("view") ?? undefined) === view,
    })),
    ...Object.entries(SECTIONS).map(([title, path]) => ({
      title,
      to: `${dagPath(dagId)}/${path}`,
      current: section === path,
    })),
  ];
  return (
    <div className="dag">
      <title>{`${dagId} · Millrace`}</title>
      <div className="dag-head">
        <div className="page-head">
          <h1 title={data?.description ?? undefined}>{dagId}</h1>
          {data && <About dag={data} />}
        </div>
        <Tabs label="Views of the DAG" tabs={tabs} />
      </div>
      <div key={dagId} className={section ? "page" : "workspace"}>
        <Outlet />
      </div>
    </div>
  );
}

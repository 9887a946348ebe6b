import type { ReactNode } from "react";
import { Link } from "react-router";
import { Bars, RunBars } from "../../components/bars.js";
import { DagLink } from "../../components/links.js";
import { Card } from "../../components/page.js";
import { Meter, StateLabel } from "../../components/state.js";
import { Time } from "../../components/time.js";
import { MAX_PAGE, type ResultOf, useApi } from "../../lib/api.js";
import { formatClock, formatCount, formatDay, formatTime, plural } from "../../lib/format.js";
import { withSearch } from "../../lib/paths.js";
import { starred, zone } from "../../lib/preferences.js";
import { labelOf, TASK_STATES } from "../../lib/states.js";
import { useStore } from "../../lib/store.js";

const FEW = 5;

export function Activity({
  overview,
  byDay,
}: {
  overview: ResultOf<"GET /api/millrace/overview">;
  byDay: boolean;
}): ReactNode {
  const { history, task_instances, active_since } = overview;
  const timeZone = useStore(zone);
  const bars = history.map(({ end_date_gte, end_date_lt, ...counts }) => ({
    key: end_date_gte,
    tick: (byDay ? formatDay : formatClock)(end_date_gte, timeZone),
    parts: (["failed", "success"] as const)
      .filter((state) => counts[state] > 0)
      .map((state) => ({
        state,
        value: counts[state],
        label: `${labelOf(state)}: ${plural(counts[state], "run")} from ${formatTime(end_date_gte, timeZone)}`,
        to: withSearch("/dag_runs", { state, end_date_gte, end_date_lt }),
      })),
  }));
  const states = TASK_STATES.filter((state) => task_instances[state] > 0);
  return (
    <Card
      title="Runs that ended"
      aside={
        <span className="muted small">
          since <Time value={active_since} />
        </span>
      }
    >
      <Bars bars={bars} scale={(count) => formatCount(Math.ceil(count))} />
      <h3 className="band">Task instances</h3>
      <div className="inset stack">
        <Meter counts={Object.fromEntries(states.map((state) => [state, task_instances[state]]))} />
        <div className="legend">
          {states.map((state) => (
            <Link key={state} to={withSearch("/task_instances", { state, active_since })}>
              <StateLabel state={state} /> <strong className="push">{formatCount(task_instances[state])}</strong>
            </Link>
          ))}
        </div>
      </div>
    </Card>
  );
}

function Rows({ title, to, children = [] }: { title: string; to: string; children?: ReactNode[] }): ReactNode {
  if (children.length === 0) return null;
  return (
    <Card title={title} aside={<Link to={to}>See all</Link>}>
      <ul className="rows">{children}</ul>
    </Card>
  );
}

export function Starred(): ReactNode {
  const ids = useStore(starred);
  const { data } = useApi("GET /api/millrace/dags", { query: { limit: MAX_PAGE } }, { enabled: ids.length > 0 });
  return (
    <Rows title="Starred" to="/dags?starred=true">
      {data?.dags
        .filter(({ dag_id }) => ids.includes(dag_id))
        .map(({ dag_id, recent_runs }) => (
          <li key={dag_id}>
            <DagLink dag_id={dag_id} /> <RunBars dag_id={dag_id} runs={recent_runs} />
          </li>
        ))}
    </Rows>
  );
}

export function ComingUp(): ReactNode {
  const { data } = useApi("GET /api/v2/dags", { query: { paused: false, order_by: ["next_dagrun"], limit: FEW } });
  return (
    <Rows title="Coming up" to="/dags?order_by=next_dagrun">
      {data?.dags
        .filter((dag) => dag.next_dagrun_run_after)
        .map((dag) => (
          <li key={dag.dag_id}>
            <DagLink {...dag} /> <Time value={dag.next_dagrun_run_after} relative />
          </li>
        ))}
    </Rows>
  );
}

export function RecentAssetEvents(): ReactNode {
  const { data } = useApi("GET /api/v2/assets/events", { query: { order_by: ["-id"], limit: FEW } });
  return (
    <Rows title="Asset events" to="/assets?view=events">
      {data?.asset_events.map(({ id, asset_id, name, timestamp }) => (
        <li key={id}>
          <Link to={`/assets/${asset_id}`}>{name}</Link> <Time value={timestamp} relative />
        </li>
      ))}
    </Rows>
  );
}

/** The fullest of those that have a limit. */
export function PoolSlots(): ReactNode {
  const { data } = useApi("GET /api/v2/pools", { query: { limit: MAX_PAGE } });
  return (
    <Rows title="Pool slots" to="/pools">
      {data?.pools
        .filter(({ slots }) => slots >= 0)
        .sort((a, b) => a.open_slots - b.open_slots)
        .slice(0, FEW)
        .map(({ name, slots, occupied_slots: used }) => (
          <li key={name}>
            <Link to={withSearch("/pools", { pool_name_pattern: name })}>{name}</Link>
            <span className="line muted">
              {used} of {slots} <Meter counts={{ running: used }} total={slots} />
            </span>
          </li>
        ))}
    </Rows>
  );
}

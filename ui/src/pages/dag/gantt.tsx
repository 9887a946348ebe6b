import { useVirtualizer } from "@tanstack/react-virtual";
import { type ReactNode, useRef } from "react";
import { Link } from "react-router";
import { Empty, Loading, Problem } from "../../components/feedback.js";
import { Glyph } from "../../components/state.js";
import { useClock } from "../../components/time.js";
import { formatDuration } from "../../lib/format.js";
import type { Graph, RunRef, TaskSummary } from "../../lib/shapes.js";
import { isLive } from "../../lib/states.js";
import { RunPicker } from "./controls.js";
import { pathTo, useSelection } from "./selection.js";
import { useRunWithGraph } from "./use-run.js";

const ROW = 26;
const TICKS = [0, 0.25, 0.5, 0.75];

interface Span {
  task: TaskSummary;
  start: number;
  end: number;
}

/** Back from the task that ended last, each time to the upstream task that it waited longest for. */
function criticalPath(spans: Span[], { tasks }: Graph): Set<string> {
  const byId = new Map(spans.map((span) => [span.task.task_id, span]));
  const upstream = new Map(tasks.map((task) => [task.id, task.upstream]));
  const last = (some: Span[]): Span | undefined => some.toSorted((a, b) => a.end - b.end).at(-1);
  const path = new Set<string>();
  for (let span = last(spans); span; ) {
    const { task, end } = span;
    path.add(task.task_id);
    span = last(
      (upstream.get(task.task_id) ?? []).flatMap((id) => byId.get(id) ?? []).filter((other) => other.end <= end),
    );
  }
  return path;
}

function Chart({ run, spans, critical }: { run: RunRef; spans: Span[]; critical: Set<string> }): ReactNode {
  const selection = useSelection();
  const frame = useRef<HTMLDivElement>(null);
  const rows = useVirtualizer({
    count: spans.length,
    getScrollElement: () => frame.current,
    estimateSize: () => ROW,
    paddingStart: ROW,
    overscan: 8,
  });
  const origin = spans[0]?.start ?? 0;
  const length = spans.reduce((longest, { end }) => Math.max(longest, end - origin), 1);
  const share = (ms: number): string => `${(100 * ms) / length}%`;
  return (
    <div ref={frame} className="gantt">
      <div style={{ height: rows.getTotalSize() }}>
        <div className="gantt-row gantt-axis">
          <span>Task</span>
          <span className="track">
            {TICKS.map((tick) => (
              <span key={tick}>{tick === 0 ? "0" : formatDuration((tick * length) / 1000)}</span>
            ))}
          </span>
          <span>{formatDuration(length / 1000)}</span>
        </div>
        {rows.getVirtualItems().map(({ index, start: top }) => {
          const { task, start, end } = spans[index] as Span;
          const { task_id: id, state } = task;
          return (
            <Link
              key={id}
              to={pathTo(selection, run.dag_run_id, id)}
              className="gantt-row"
              style={{ top, height: ROW }}
              data-state={state}
              data-critical={critical.has(id) || undefined}
              aria-current={id === selection.taskId || undefined}
            >
              <span className="state" title={id}>
                <Glyph state={state} /> <span className="clip">{id}</span>
                {critical.has(id) && <span className="hidden">on the critical path</span>}
              </span>
              <span className="track">
                <i style={{ left: share(start - origin), width: share(end - start) }} />
              </span>
              <span>{formatDuration((end - start) / 1000)}</span>
            </Link>
          );
        })}
      </div>
    </div>
  );
}

export function GanttView({ run }: { run?: RunRef }): ReactNode {
  const { details, graph, summaries, error } = useRunWithGraph(run);
  const now = useClock((time) => (details && isLive(details.run) ? time : 0));
  if (!run) return <Empty title="It has not run yet">A run's tasks are laid out here on one time line.</Empty>;
  if (!details || !graph) return error ? <Problem error={error} /> : <Loading />;
  const spans = graph.tasks
    .flatMap(({ id }) => {
      const task = summaries.get(id);
      if (!task?.start_date) return [];
      const start = Date.parse(task.start_date);
      return { task, start, end: task.end_date ? Date.parse(task.end_date) : Math.max(start, now) };
    })
    .sort((a, b) => a.start - b.start);
  const critical = criticalPath(spans, graph);
  return (
    <>
      <div className="toolbar">
        <RunPicker run={details.run} />
        <span className="line muted push small" title="The chain of tasks that decided how long the run took">
          <i className="critical-key" /> Critical path
        </span>
      </div>
      {spans.length > 0 ? (
        <Chart run={run} spans={spans} critical={critical} />
      ) : (
        <Empty title="No task has started yet" />
      )}
    </>
  );
}

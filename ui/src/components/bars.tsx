import type { ReactNode } from "react";
import { Link } from "react-router";
import { dateOf, formatDuration, formatTime, secondsOf } from "../lib/format.js";
import { runPath } from "../lib/paths.js";
import { zone } from "../lib/preferences.js";
import type { RunBrief } from "../lib/shapes.js";
import { labelOf, type State } from "../lib/states.js";
import { useStore } from "../lib/store.js";

export interface Bar {
  key: string;
  /** Under the bar. Only some are shown. */
  tick?: string;
  /** From the top down. */
  parts: { state: State; value: number; label: string; to: string }[];
}

const MAX_TICKS = 7;

/** With `scale`, a chart with axes. Without, a strip that fits in a row. */
export function Bars({ bars, scale }: { bars: Bar[]; scale?(value: number): string }): ReactNode {
  const top = Math.max(Number.MIN_VALUE, ...bars.map(({ parts }) => parts.reduce((sum, { value }) => sum + value, 0)));
  const step = Math.ceil(bars.length / MAX_TICKS);
  return (
    <div className={scale ? "bars chart" : "bars"}>
      {scale && (
        <div className="axis">
          <span>{scale(top)}</span>
          <span>0</span>
        </div>
      )}
      {bars.map(({ key, tick, parts }, index) => (
        <div key={key} className="bar">
          {parts.map(({ state, value, label, to }) => (
            <Link
              key={state}
              to={to}
              data-state={state}
              title={label}
              aria-label={label}
              tabIndex={scale ? 0 : -1}
              style={{ height: `${(100 * value) / top}%` }}
            />
          ))}
          {scale && index % step === 0 && <span>{tick}</span>}
        </div>
      ))}
    </div>
  );
}

export const describeRun = (run: RunBrief, timeZone: string): string =>
  `${labelOf(run.state)}: ${run.run_type.replace("_", " ")} run of ${formatTime(dateOf(run), timeZone)}, ${formatDuration(secondsOf(run))}`;

/** `runs` has the latest first. It is drawn last. */
export function RunBars({ dag_id, runs }: { dag_id: string; runs: RunBrief[] }): ReactNode {
  const timeZone = useStore(zone);
  const bars = runs.toReversed().map((run) => ({
    key: run.dag_run_id,
    parts: [
      { state: run.state, value: secondsOf(run), label: describeRun(run, timeZone), to: runPath({ dag_id, ...run }) },
    ],
  }));
  return <Bars bars={bars} />;
}

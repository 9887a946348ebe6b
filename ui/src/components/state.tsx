import type { ReactNode } from "react";
import { formatCount } from "../lib/format.js";
import { labelOf, type State } from "../lib/states.js";

/** Airflow's routes give null for a task that has not started. */
export function Glyph({ state, decorative }: { state: State | null; decorative?: boolean }): ReactNode {
  const known = state ?? "none";
  if (decorative) return <i className="glyph" data-state={known} />;
  return <span className="glyph" data-state={known} role="img" aria-label={labelOf(known)} title={labelOf(known)} />;
}

export function StateLabel({ state, pill }: { state: State | null; pill?: boolean }): ReactNode {
  return (
    <span className={pill ? "state pill" : "state"} data-state={state ?? "none"}>
      <Glyph state={state} decorative /> {labelOf(state ?? "none")}
    </span>
  );
}

export type Counts = Partial<Record<State, number>>;

const present = (counts: Counts): [State, number][] =>
  (Object.entries(counts) as [State, number][]).filter(([, count]) => count > 0);

export const totalOf = (counts: Counts): number => present(counts).reduce((sum, [, count]) => sum + count, 0);

export const describeCounts = (counts: Counts): string =>
  present(counts)
    .map(([state, count]) => `${formatCount(count)} ${labelOf(state).toLowerCase()}`)
    .join(", ");

export function StateCounts({ counts }: { counts: Counts }): ReactNode {
  return (
    <span className="state-counts">
      {present(counts).map(([state, count]) => (
        <span key={state} className="state">
          <Glyph state={state} /> {formatCount(count)}
        </span>
      ))}
    </span>
  );
}

/** A bar that the states share. Whatever `total` has beyond them stays empty. */
export function Meter({ counts, total = totalOf(counts) }: { counts: Counts; total?: number }): ReactNode {
  return (
    <span className="meter" role="img" aria-label={`${describeCounts(counts) || "None"} of ${formatCount(total)}`}>
      {present(counts).map(([state, count]) => (
        <i key={state} data-state={state} style={{ width: `${(100 * count) / total}%` }} />
      ))}
    </span>
  );
}

export function Health({ healthy, children }: { healthy: boolean; children: ReactNode }): ReactNode {
  return (
    <span className="state" data-state={healthy ? "success" : "failed"}>
      <span className="glyph" role="img" aria-label={healthy ? "Healthy" : "Unhealthy"} /> {children}
    </span>
  );
}

import type { Schedule, Tick, Timetable } from "../model/schedule.js";
import { cronOf } from "./cron.js";
import { type Direction, round } from "./units.js";
import { zoneNamed } from "./zone.js";

export type Repeating = Exclude<Timetable, { kind: "once" }>;

/**
 * The endless series of points in time that a timetable names, with one tick for each. A point is when its tick is
 * due, except in Airflow's data interval timetables, where it opens an interval and the tick is due at the next point.
 * A schedule's start and end, and a backfill's range, bound points.
 */
export class Series {
  /** The nearest point in a direction, which may be `from` itself. */
  readonly seek: (from: number, direction: Direction) => number;
  readonly opensIntervals: boolean;
  /** How long before its point a tick's logical date lies. */
  readonly lead: number;

  /** Airflow's delta timetables have no points of their own: theirs are counted from `origin`. */
  constructor(
    private readonly timetable: Repeating,
    schedule: Schedule,
    origin: number,
  ) {
    this.opensIntervals = timetable.kind === "cron_data_interval" || timetable.kind === "delta_data_interval";
    this.lead = "intervalMs" in timetable ? timetable.intervalMs : 0;
    if ("cron" in timetable) {
      const cron = cronOf(timetable.cron);
      const zone = zoneNamed(schedule.timezone);
      this.seek = (from, direction) => cron.seek(zone, from, direction);
    } else {
      const [anchor, period] =
        timetable.kind === "every" ? [schedule.start ?? 0, timetable.everyMs] : [origin, timetable.deltaMs];
      this.seek = (from, direction) => anchor + round(from - anchor, period, direction);
    }
  }

  after(instant: number): number {
    return this.seek(instant + 1, 1);
  }

  before(instant: number): number {
    return this.seek(instant - 1, -1);
  }

  /** The last point whose tick is due at or before `instant`. */
  lastDueBy(instant: number): number {
    const point = this.seek(instant, -1);
    return this.opensIntervals ? this.before(point) : point;
  }

  /** The first point whose tick is due later than `instant`. */
  firstDueAfter(instant: number): number {
    return this.opensIntervals ? this.seek(instant, -1) : this.after(instant);
  }

  tickAt(point: number): Tick {
    if (this.opensIntervals) return tickOver(point, this.after(point));
    if ("intervalMs" in this.timetable) return tickOver(point - this.lead, point);
    return { runAfter: point, logicalDate: point, interval: { start: this.before(point), end: point } };
  }
}

/** A tick as Airflow dates it: by the start of its interval. */
export function tickOver(start: number, end: number): Tick {
  return { runAfter: end, logicalDate: start, interval: { start, end } };
}

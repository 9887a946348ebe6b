import { Refusal } from "../model/errors.js";
import { type CronFields, parseCron } from "./cron-syntax.js";
import { DAY, type Direction, HOUR, MINUTE, round, SECOND } from "./units.js";
import type { Era, Zone } from "./zone.js";

// The rarest day that an expression can name, such as a fifth Friday in February, comes at least every 40 years.
const LONGEST_WAIT = 41 * 366 * DAY;

/** Steps through the times of a cron expression. Each search includes the time that it starts from. */
export class Cron {
  private readonly fields: CronFields;
  private readonly clock: { values: number[]; unit: number; cycle: number }[];
  /** Successive searches mostly stay within a day, and calendar arithmetic is their dearest part. */
  private lastAllowedDay = Number.NaN;

  constructor(private readonly expression: string) {
    this.fields = parseCron(expression);
    this.clock = [
      { values: this.fields.hours, unit: HOUR, cycle: DAY },
      { values: this.fields.minutes, unit: MINUTE, cycle: HOUR },
      { values: this.fields.seconds, unit: SECOND, cycle: MINUTE },
    ];
  }

  seek(zone: Zone, from: number, direction: Direction): number {
    const era = zone.eraAt(from);
    const found = this.seekInEra(era, from, direction);
    if (found >= era.start && found < era.end) return found;
    return this.seek(zone, direction === 1 ? era.end : era.start - 1, direction);
  }

  /** Each span answers for a range of wall times, and the nearest answer wins: a gap can put them out of order. */
  private seekInEra(era: Era, from: number, direction: Direction): number {
    const followsElapsedTime = this.fields.hours.length === 24;
    let nearest = direction * Infinity;
    for (let step = 0; step < era.spans.length; step++) {
      const { start, end, offset, nextOffset } = era.spans.at(direction === 1 ? step : -1 - step) as Era["spans"][0];
      // Ending where the next span's wall times begin takes in those of a gap, and gives up those of an overlap.
      const last = (followsElapsedTime ? end : end + nextOffset - offset) - 1;
      const earliest = Math.max(start, direction === 1 ? from : nearest);
      const latest = Math.min(last, direction === 1 ? nearest : from);
      if (earliest > latest) continue;
      const found = this.seekWall((direction === 1 ? earliest : latest) + offset, direction) - offset;
      if (found >= earliest && found <= latest) nearest = found;
    }
    return nearest;
  }

  private seekWall(from: number, direction: Direction): number {
    let wall = round(from, SECOND, direction);
    while (Math.abs(wall - from) < LONGEST_WAIT) {
      const moved = this.skipDays(wall, direction) ?? this.skipTime(wall, direction);
      if (moved === undefined) return wall;
      wall = moved;
    }
    throw new Refusal("invalid", `The cron expression "${this.expression}" never fires: its months have no such day.`);
  }

  /** Where to look next, unless the day of `wall` is allowed. */
  private skipDays(wall: number, direction: Direction): number | undefined {
    const midnight = round(wall, DAY, -1);
    if (midnight === this.lastAllowedDay) return undefined;
    const date = new Date(midnight);
    const [month, day, weekday] = [date.getUTCMonth() + 1, date.getUTCDate(), date.getUTCDay()];
    const monthStart = midnight - (day - 1) * DAY;
    const monthEnd = date.setUTCMonth(month, 1);
    if (!this.fields.months.includes(month)) return leave(monthStart, monthEnd, direction);
    if (!this.fields.allowsDay({ day, weekday, daysInMonth: (monthEnd - monthStart) / DAY })) {
      return leave(midnight, midnight + DAY, direction);
    }
    this.lastAllowedDay = midnight;
    return undefined;
  }

  /** Where to look next, unless the time of day of `wall` is allowed. */
  private skipTime(wall: number, direction: Direction): number | undefined {
    for (const { values, unit, cycle } of this.clock) {
      const cycleStart = round(wall, cycle, -1);
      const current = Math.floor((wall - cycleStart) / unit);
      const allowed =
        direction === 1 ? values.find((value) => value >= current) : values.findLast((value) => value <= current);
      if (allowed === undefined) return leave(cycleStart, cycleStart + cycle, direction);
      if (allowed !== current) return cycleStart + allowed * unit + (direction === 1 ? 0 : unit - SECOND);
    }
    return undefined;
  }
}

/** The first second outside a period. */
function leave(start: number, end: number, direction: Direction): number {
  return direction === 1 ? end : start - SECOND;
}

const crons = new Map<string, Cron>();

export function cronOf(expression: string): Cron {
  let cron = crons.get(expression);
  if (!cron) {
    cron = new Cron(expression);
    crons.set(expression, cron);
  }
  return cron;
}

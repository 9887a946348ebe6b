import { Refusal } from "../model/errors.js";
import { type CronFields, parseCron } from "./cron-syntax.js";
import { DAY, type Direction, HOUR, MINUTE, round, SECOND } from "./units.js";
import type { Era, Span, Zone } from "./zone.js";

// The rarest day that an expression can name, such as a fifth Friday in February, comes at least every 40 years.
const LONGEST_WAIT = 41 * 366 * DAY;

/** The hours, minutes or seconds of an expression. */
interface Hand {
  unit: number;
  cycle: number;
  /** For each position of the hand, the nearest allowed one, or -1 if the cycle has no more that way. */
  ahead: Int8Array;
  behind: Int8Array;
}

function handOf(allowed: number[], unit: number, cycle: number): Hand {
  const [ahead, behind] = [new Int8Array(cycle / unit).fill(-1), new Int8Array(cycle / unit).fill(-1)];
  for (const position of allowed.toReversed()) ahead.fill(position, 0, position + 1);
  for (const position of allowed) behind.fill(position, position);
  return { unit, cycle, ahead, behind };
}

/** Steps through the times of a cron expression. Each search includes the time that it starts from. */
export class Cron {
  private readonly fields: CronFields;
  private readonly clock: Hand[];
  /** Successive searches mostly stay within a day, and calendar arithmetic is their dearest part. */
  private lastAllowedDay = Number.NaN;

  constructor(private readonly expression: string) {
    this.fields = parseCron(expression);
    this.clock = [
      handOf(this.fields.hours, HOUR, DAY),
      handOf(this.fields.minutes, MINUTE, HOUR),
      handOf(this.fields.seconds, SECOND, MINUTE),
    ];
  }

  seek(zone: Zone, from: number, direction: Direction): number {
    const era = zone.eraAt(from);
    const found = this.seekInEra(era, from, direction);
    if (found >= era.start && found < era.end) return found;
    return this.seek(zone, direction === 1 ? era.end : era.start - 1, direction);
  }

  /** Each span answers for a range of wall times, and the nearest answer wins: a gap can put them out of order. */
  private seekInEra({ spans }: Era, from: number, direction: Direction): number {
    const followsElapsedTime = this.fields.hours.length === 24;
    let nearest = direction * Infinity;
    for (let step = 0; step < spans.length; step++) {
      const { start, end, offset, nextOffset } = spans[direction === 1 ? step : spans.length - 1 - step] as Span;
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
      const midnight = round(wall, DAY, -1);
      const elsewhere = midnight === this.lastAllowedDay ? undefined : this.skipDays(midnight, direction);
      if (elsewhere !== undefined) {
        wall = elsewhere;
        continue;
      }
      this.lastAllowedDay = midnight;
      const time = this.seekTime(wall - midnight, direction);
      wall = midnight + time;
      if (time >= 0 && time < DAY) return wall;
    }
    throw new Refusal("invalid", `The cron expression "${this.expression}" never fires: its months have no such day.`);
  }

  /** Where to look next, unless the day is allowed. */
  private skipDays(midnight: number, direction: Direction): number | undefined {
    const date = new Date(midnight);
    const [month, day, weekday] = [date.getUTCMonth() + 1, date.getUTCDate(), date.getUTCDay()];
    const monthStart = midnight - (day - 1) * DAY;
    const monthEnd = date.setUTCMonth(month, 1);
    if (!this.fields.months.includes(month)) return leave(monthStart, monthEnd, direction);
    const allowed = this.fields.allowsDay({ day, weekday, daysInMonth: (monthEnd - monthStart) / DAY });
    return allowed ? undefined : leave(midnight, midnight + DAY, direction);
  }

  /** The nearest allowed time of day, or else the first second outside the day. */
  private seekTime(from: number, direction: Direction): number {
    let time = from;
    for (const { unit, cycle, ahead, behind } of this.clock) {
      const cycleStart = round(time, cycle, -1);
      const position = Math.floor((time - cycleStart) / unit);
      const allowed = (direction === 1 ? ahead : behind)[position] ?? -1;
      if (allowed === -1) {
        const outside = leave(cycleStart, cycleStart + cycle, direction);
        return outside < 0 || outside >= DAY ? outside : this.seekTime(outside, direction);
      }
      if (allowed !== position) time = cycleStart + allowed * unit + (direction === 1 ? 0 : unit - SECOND);
    }
    return time;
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

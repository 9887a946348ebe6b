// A wall time is what a zone's clocks show, written as the instant at which UTC's clocks show the same.

import { Refusal } from "../model/errors.js";
import { DAY, HOUR, MINUTE, round, SECOND } from "./units.js";

/** A stretch of time, without its end, in which a zone's clocks are not changed. */
export interface Span {
  start: number;
  end: number;
  offset: number;
  nextOffset: number;
}

/** About a year of a zone's history. Its outer spans are open-ended, and right to a little beyond its bounds. */
export interface Era {
  start: number;
  end: number;
  spans: Span[];
}

// No zone has changed its clocks twice within two days, or by that much at once.
const PROBE = 2 * DAY;
const ERA = 180 * PROBE;

export class Zone {
  // Asking Intl costs microseconds, so each era's clock changes are found once.
  private readonly eras = new Map<number, Era>();

  constructor(private readonly lookUpOffset: (instant: number) => number) {}

  eraAt(instant: number): Era {
    const index = Math.floor(instant / ERA);
    let era = this.eras.get(index);
    if (!era) {
      const start = index * ERA;
      era = { start, end: start + ERA, spans: this.findSpans(start - PROBE, start + ERA + PROBE) };
      this.eras.set(index, era);
    }
    return era;
  }

  wallAt(instant: number): number {
    return instant + this.firstSpan(instant, (span) => instant < span.end).offset;
  }

  /** A skipped wall time moves forward by the length of the gap; a repeated one means its second occurrence. */
  instantAt(wall: number): number {
    return wall - this.firstSpan(wall, (span) => wall < span.end + span.nextOffset).offset;
  }

  /** The first instant at which the clocks show `wall` or later. */
  firstReaches(wall: number): number {
    const { start, offset } = this.firstSpan(wall, (span) => wall < span.end + span.offset);
    return Math.max(start, wall - offset);
  }

  private firstSpan(near: number, reachesPast: (span: Span) => boolean): Span {
    return this.eraAt(near).spans.find(reachesPast) as Span; // The last span never ends.
  }

  private findSpans(from: number, to: number): Span[] {
    const spans: Span[] = [];
    let start = -Infinity;
    let offset = this.lookUpOffset(from);
    for (let probe = from + PROBE; probe <= to; probe += PROBE) {
      const nextOffset = this.lookUpOffset(probe);
      if (nextOffset === offset) continue;
      const end = this.findChange(probe - PROBE, probe, offset);
      spans.push({ start, end, offset, nextOffset });
      start = end;
      offset = nextOffset;
    }
    return [...spans, { start, end: Infinity, offset, nextOffset: offset }];
  }

  private findChange(before: number, after: number, oldOffset: number): number {
    if (after - before <= SECOND) return after;
    const middle = round((before + after) / 2, SECOND, -1);
    return this.lookUpOffset(middle) === oldOffset
      ? this.findChange(middle, after, oldOffset)
      : this.findChange(before, middle, oldOffset);
  }
}

// UTC is known in advance because the first use of Intl takes tens of milliseconds.
const zones = new Map([["UTC", new Zone(() => 0)]]);

/** The zone with an IANA name, or with a fixed offset such as +05:30. */
export function zoneNamed(name: string): Zone {
  let zone = zones.get(name);
  if (!zone) {
    zone = new Zone(offsetLookUp(name));
    zones.set(name, zone);
  }
  return zone;
}

function offsetLookUp(timeZone: string): (instant: number) => number {
  if (/^[+-]([01]\d|2[0-3]):[0-5]\d$/.test(timeZone)) return () => trailingOffset(timeZone);
  try {
    const { format } = new Intl.DateTimeFormat("en-US", { timeZone, timeZoneName: "longOffset", year: "numeric" });
    return (instant) => trailingOffset(format(instant));
  } catch {
    throw new Refusal("invalid", `Unknown time zone "${timeZone}". Use an IANA name, such as UTC or America/New_York.`);
  }
}

/** The offset from UTC that ends `text`, or 0 if none does. */
export function trailingOffset(text: string): number {
  const [, sign, hours = 0, minutes = 0, seconds = 0] = /([+-])(\d\d):?(\d\d)?(?::(\d\d))?$/.exec(text) ?? [];
  return (sign === "-" ? -1 : 1) * (Number(hours) * HOUR + Number(minutes) * MINUTE + Number(seconds) * SECOND);
}

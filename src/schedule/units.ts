export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** Forwards or backwards in time. */
export type Direction = 1 | -1;

/** The nearest multiple of `unit` in the given direction, which may be `time` itself. */
export function round(time: number, unit: number, direction: Direction): number {
  return (direction === 1 ? Math.ceil(time / unit) : Math.floor(time / unit)) * unit + 0; // Adding 0 turns -0 into 0.
}

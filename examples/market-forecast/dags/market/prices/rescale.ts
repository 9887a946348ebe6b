// Repairs that change the scale of prices. Both work in place, on bars in date order.
import { median } from "../analysis/statistics.js";
import { type Bar, PRICES } from "./bars.js";

const RECENT_BARS = 21;
const SPLIT_RATIOS = [1.5, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 25, 30, 40, 50].flatMap((ratio) => [ratio, 1 / ratio]);

function distance(a: number, b: number): number {
  return Math.abs(Math.log(a / b));
}

/** 1 if `price` is about a hundred times `reference`, -1 if about a hundredth, else 0. */
function hundreds(price: number, reference: number): number {
  return [1, -1].find((power) => distance(price, reference * 100 ** power) < 0.3) ?? 0;
}

/** Mends pence given for pounds and the like, in one price or a stretch of bars. Returns how many bars changed. */
export function mendUnits(bars: Bar[]): number {
  let level = 0;
  const levels = bars.map((bar, index) => {
    level += hundreds(bar.close, (bars[index - 1] ?? bar).close);
    return level;
  });
  // The unit in use of late is the right one, even if the very last bar strays from it.
  const wanted = Math.round(median(levels.slice(-RECENT_BARS)));
  let mended = 0;
  for (const [index, bar] of bars.entries()) {
    const powers = PRICES.map((price) => (levels[index] as number) - wanted + hundreds(bar[price], bar.close));
    for (const [position, price] of PRICES.entries()) bar[price] /= 100 ** (powers[position] as number);
    if (powers.some(Boolean)) mended++;
  }
  return mended;
}

/**
 * A split is an overnight jump by a customary ratio, on an otherwise ordinary day. A crash of the same size comes
 * with a wide range and a rush of volume.
 */
function splitRatioAt(bars: Bar[], index: number): number | undefined {
  const [previous, bar] = [bars[index - 1] as Bar, bars[index] as Bar];
  const jump = previous.close / bar.open;
  if (distance(jump, 1) < 0.35) return undefined;
  const ratio = SPLIT_RATIOS.reduce((best, next) => (distance(next, jump) < distance(best, jump) ? next : best));
  const size = distance(ratio, 1);
  const recent = bars.slice(Math.max(0, index - RECENT_BARS), index);
  const usualRange = median(recent.map(({ high, low }) => distance(high, low)));
  const usualVolume = median(recent.map(({ volume }) => volume));

  const fits = distance(jump, ratio) < 0.06 * size && distance(bar.high, bar.low) < 0.25 * size;
  // A price so low that it moves by whole ticks has no range, and doubles without a split.
  const standsOut = usualRange > 0 && size > 5 * usualRange;
  const isCalm = usualVolume > 0 ? bar.volume < 3 * usualVolume * Math.max(ratio, 1) : size > 0.5;
  return fits && standsOut && isCalm ? ratio : undefined;
}

/** Puts the bars before each unadjusted split on the scale of those after it. Returns the number of splits. */
export function adjustSplits(bars: Bar[]): number {
  const ratios = bars.map((_, index) => (index > 0 ? splitRatioAt(bars, index) : undefined));
  let factor = 1;
  for (let index = bars.length - 1; index >= 0; index--) {
    const bar = bars[index] as Bar;
    for (const price of PRICES) bar[price] /= factor;
    bar.volume *= factor;
    factor *= ratios[index] ?? 1;
  }
  return ratios.filter(Boolean).length;
}

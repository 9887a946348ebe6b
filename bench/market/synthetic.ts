// Seeded, made-up market data, for the benchmarks and the tests.
import { uniformFloat64 } from "pure-rand/distribution/uniformFloat64";
import { xoroshiro128plus } from "pure-rand/generator/xoroshiro128plus";
import { type Bar, DAY_MS, FIELDS, utcDate } from "../../examples/market-forecast/dags/market/prices/bars.js";

/** Standard normal numbers. */
export function normals(seed: number): () => number {
  const random = xoroshiro128plus(seed);
  // The first numbers of neighbouring seeds are alike.
  random.jump();
  return () => Math.sqrt(-2 * Math.log(1 - uniformFloat64(random))) * Math.cos(2 * Math.PI * uniformFloat64(random));
}

/** One bar for every day from 2001-01-01. Volatility comes in spells, and so can be forecast; direction cannot. */
export function randomBars(count: number, seed = 1): Bar[] {
  const normal = normals(seed);
  const round = (price: number): number => Number(price.toFixed(4));
  let close = 100;
  let mood = 0;
  return Array.from({ length: count }, (_, day) => {
    mood = 0.97 * mood + 0.12 * normal();
    const volatility = 0.01 * Math.exp(mood);
    // A faint pull towards 100 keeps a million bars in range.
    const open = round(close * (100 / close) ** 0.001 * Math.exp(0.2 * volatility * normal()));
    close = round(open * Math.exp(volatility * normal()));
    return {
      date: utcDate(Date.UTC(2001, 0, 1) + day * DAY_MS),
      open,
      high: round(Math.max(open, close) * Math.exp(0.5 * volatility * Math.abs(normal()))),
      low: round(Math.min(open, close) / Math.exp(0.5 * volatility * Math.abs(normal()))),
      close,
      volume: Math.round(1e6 * Math.exp(0.3 * normal())),
    };
  });
}

export function csvOf(bars: Bar[]): string {
  const lines = bars.map((bar) => [bar.date, ...FIELDS.map((field) => bar[field])].join());
  return `Date,Open,High,Low,Close,Volume\n${lines.join("\n")}\n`;
}

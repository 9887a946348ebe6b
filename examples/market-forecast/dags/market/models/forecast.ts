import type { FeatureTable } from "../analysis/features.js";
import { type Interval, middle } from "../analysis/statistics.js";
import { predict, type Target } from "./candidates.js";
import type { Version } from "./choice.js";
import { bestBaseline, scorableRows } from "./scores.js";
import { featuresAt } from "./walk-forward.js";

export const COVERAGE = 0.8;
export const BASELINE = "baseline";

/** How far outcomes fell from past volatility forecasts that had not seen them. */
export interface Spread {
  /** The logarithm of outcome over forecast. */
  volatility: Interval;
  /** The next day's log return, in units of the forecast volatility. */
  move: Interval;
}

/** Made at the close of `date`. Volatilities are daily, over the next five bars. */
export interface Forecast {
  date: string;
  close: number;
  probabilityUp: number;
  closeLow: number;
  closeHigh: number;
  volatility: number;
  volatilityLow: number;
  volatilityHigh: number;
  /** A version's id, or `BASELINE`. */
  directionModel: string;
  volatilityModel: string;
}

export function spreadOf({ columns }: FeatureTable, predictions: Float64Array): Spread {
  const rows = scorableRows(predictions, columns.next_volatility);
  const errors = rows.map((row) => (columns.next_volatility[row] as number) - (predictions[row] as number));
  const moves = rows.map((row) => (columns.next_return[row] as number) / Math.exp(predictions[row] as number));
  return { volatility: middle(errors, COVERAGE), move: middle(moves, COVERAGE) };
}

/** From the last bar. A target without a model in use gets its baseline. */
export function forecastFrom(table: FeatureTable, models: Partial<Record<Target, Version>>): Forecast {
  const row = table.dates.length - 1;
  const predictOr = (version: Version | undefined, baseline: Float64Array): number =>
    version ? predict(version.model, featuresAt(table, row)) : (baseline[row] as number);
  const close = table.columns.close[row] as number;
  const naiveVolatility = bestBaseline(table, "volatility");
  const volatility = Math.exp(predictOr(models.volatility, naiveVolatility));
  const spread = models.volatility?.spread ?? spreadOf(table, naiveVolatility);
  return {
    date: table.dates[row] as string,
    close,
    probabilityUp: predictOr(models.direction, bestBaseline(table, "direction")),
    closeLow: close * Math.exp(volatility * spread.move[0]),
    closeHigh: close * Math.exp(volatility * spread.move[1]),
    volatility,
    volatilityLow: volatility * Math.exp(spread.volatility[0]),
    volatilityHigh: volatility * Math.exp(spread.volatility[1]),
    directionModel: models.direction?.id ?? BASELINE,
    volatilityModel: models.volatility?.id ?? BASELINE,
  };
}

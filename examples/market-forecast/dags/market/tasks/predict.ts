import type { Ref, Scope } from "millrace";
import { type FeatureTable, HORIZON } from "../analysis/features.js";
import { TARGETS } from "../models/candidates.js";
import { MIN_FRESH_ROWS } from "../models/choice.js";
import { type Forecast, forecastFrom } from "../models/forecast.js";
import type { Database } from "../storage/database.js";
import { saveForecast, scoreForecasts, type TrackRecord, trackRecord } from "../storage/forecasts.js";
import { type Decision, decisionAsOf, versionInUse } from "../storage/registry.js";
import type { Featured } from "./prepare.js";
import { forSymbol, inDatabase, openTable } from "./support.js";

/** Enough new outcomes for a challenger to be judged against the model in use. */
const BARS_BETWEEN_TRAININGS = MIN_FRESH_ROWS + HORIZON;

export interface Outlook {
  featured: Featured;
  forecast: Forecast;
  /** Empty until the symbol is first trained. */
  decisions: Decision[];
  trackRecord: TrackRecord;
  isTrainingDue: boolean;
}

function outlookOf(database: Database, featured: Featured, table: FeatureTable): Outlook {
  const decisions = TARGETS.flatMap((target) => decisionAsOf(database, featured, target, featured.lastDate) ?? []);
  const models = decisions.map((decision) => [decision.target, versionInUse(database, decision)]);
  const forecast = forecastFrom(table, Object.fromEntries(models));
  saveForecast(database, featured, forecast);
  scoreForecasts(database, featured, table);
  const staleBy = table.dates.at(-1 - BARS_BETWEEN_TRAININGS) as string;
  return {
    featured,
    forecast,
    decisions,
    trackRecord: trackRecord(database, featured, table.dates),
    isTrainingDue: decisions.filter(({ date }) => date > staleBy).length < TARGETS.length,
  };
}

export function declarePredict(g: Scope, featured: Ref<Featured>, after: Ref<unknown>[]): Ref<Outlook> {
  return g.task("predict", { inputs: { featured }, after, rule: "none_failed" }, ({ featured }, { skip }) => {
    if (!featured) return skip("There are no features to predict from.");
    return forSymbol(featured.symbol, async () => {
      const table: FeatureTable = await openTable(featured.features);
      return inDatabase((database) => outlookOf(database, featured, table));
    });
  });
}

import { HORIZON } from "../analysis/features.js";
import type { Target } from "../models/candidates.js";
import { COVERAGE } from "../models/forecast.js";
import { FINDINGS, type Quality } from "../prices/clean.js";
import type { Problem } from "../sources/files.js";
import type { Outlook } from "../tasks/predict.js";

export function percent(share: number, decimals = 1): string {
  return `${(100 * share).toFixed(decimals)}%`;
}

export function price(value: number): string {
  const digits =
    value >= 100 ? { minimumFractionDigits: 2, maximumFractionDigits: 2 } : { maximumSignificantDigits: 5 };
  return value.toLocaleString("en-US", digits);
}

export const RANGE = `${percent(COVERAGE, 0)} range`;

export function verdictOn(target: Target, { decisions }: Outlook): string {
  const decision = decisions.find((candidate) => candidate.target === target);
  if (!decision) return "No model has been trained yet, so the forecast is the better baseline's.";
  return decision.reason;
}

export function findingsOf(quality: Quality): [finding: string, count: number][] {
  return Object.entries(FINDINGS).map(([key, finding]) => [finding, quality[key as keyof Quality]]);
}

function linesOf(outlook: Outlook): string[] {
  const { date, close, probabilityUp, closeLow, closeHigh, volatility, volatilityLow, volatilityHigh } =
    outlook.forecast;
  return [
    `${outlook.featured.symbol} closed at ${price(close)} on ${date}.`,
    `  Next day: ${percent(probabilityUp)} chance of a rise; ${RANGE} ${price(closeLow)} to ${price(closeHigh)}.`,
    `    ${verdictOn("direction", outlook)}`,
    `  Next ${HORIZON} days: volatility ${percent(volatility, 2)} a day; ` +
      `${RANGE} ${percent(volatilityLow, 2)} to ${percent(volatilityHigh, 2)}.`,
    `    ${verdictOn("volatility", outlook)}`,
  ];
}

export function summaryOf(outlooks: Outlook[], problems: Problem[]): string[] {
  return [
    ...problems.map(({ symbol, problem }) => `No forecast for ${symbol}: ${problem}`),
    ...outlooks.flatMap(linesOf),
  ];
}

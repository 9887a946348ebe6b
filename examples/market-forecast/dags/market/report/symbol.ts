import { type Html, html } from "millrace/operators";
import { FEATURES, type FeatureTable, HORIZON } from "../analysis/features.js";
import { TARGETS, type Target } from "../models/candidates.js";
import { BASELINE } from "../models/forecast.js";
import type { Comparison } from "../models/scores.js";
import { daysBetween } from "../prices/bars.js";
import type { TrackRecord } from "../storage/forecasts.js";
import type { Decision } from "../storage/registry.js";
import type { Outlook } from "../tasks/predict.js";
import { chart } from "./chart.js";
import { table } from "./table.js";
import { findingsOf, percent, price, RANGE, verdictOn } from "./words.js";

const BARS_CHARTED = 252;
const STALE_DAYS = 7;
const TITLES = { direction: "Next-day direction", volatility: `Volatility over ${HORIZON} days` };

function staleNotice(lastDate: string): Html {
  return html`<p class="verdict">The prices end on ${lastDate}, so this forecast is for the days just after that.</p>`;
}

function card(title: string, value: string, note: string): Html {
  return html`<div class="card"><span>${title}</span><strong>${value}</strong><span>${note}</span></div>`;
}

function cards({ forecast }: Outlook): Html {
  const origin = (model: string): string => `From ${model === BASELINE ? "the baseline" : model}`;
  const volatilityRange = `${percent(forecast.volatilityLow, 2)} to ${percent(forecast.volatilityHigh, 2)}`;
  return html`<div class="cards">
    ${card("Chance of a rise, next day", percent(forecast.probabilityUp), origin(forecast.directionModel))}
    ${card(`Next close, ${RANGE}`, `${price(forecast.closeLow)} to ${price(forecast.closeHigh)}`, `Last close ${price(forecast.close)}`)}
    ${card(`Daily volatility, next ${HORIZON} days`, percent(forecast.volatility, 2), `${RANGE} ${volatilityRange}`)}
  </div>`;
}

function charts({ dates: allDates, columns }: FeatureTable): Html[] {
  const dates = allDates.slice(-BARS_CHARTED);
  const recent = (name: keyof typeof columns): Float64Array => columns[name].slice(-BARS_CHARTED);
  const inPercent = (name: keyof typeof columns): Float64Array => recent(name).map((log) => 100 * Math.exp(log));
  const pair = (first: string, a: Float64Array, second: string, b: Float64Array) => [
    { label: first, colour: "first" as const, values: a },
    { label: second, colour: "second" as const, values: b },
  ];
  const small = { dates, height: 130 };
  return [
    chart({
      title: "Price",
      dates,
      height: 280,
      lines: pair("Close", recent("close"), "SMA 20", recent("sma20")),
      band: { label: "Bollinger bands", low: recent("bb_lower"), high: recent("bb_upper") },
    }),
    chart({
      ...small,
      title: "Daily volatility",
      unit: "%",
      lines: pair("5 days", inPercent("volatility5"), "63 days", inPercent("volatility63")),
    }),
    chart({ ...small, title: "MACD", lines: pair("MACD", recent("macd"), "Signal", recent("macd_signal")) }),
    chart({
      ...small,
      title: "Momentum and trend",
      ticks: [0, 30, 70, 100],
      lines: pair("RSI 14", recent("rsi14"), "ADX 14", recent("adx14")),
    }),
  ];
}

function comparisonCells(
  target: Target,
  { baseline, measure, modelLoss, baselineLoss, advantage }: Comparison,
): unknown[] {
  const isAccuracy = measure === "misses";
  const level = (loss: number): string => (isAccuracy ? percent(1 - loss) : loss.toFixed(4));
  const gain = (value: number): string => `${value > 0 ? "+" : ""}${isAccuracy ? percent(value) : value.toFixed(4)}`;
  const [low, high] = advantage;
  const result = low > 0 ? "better" : high < 0 ? "worse" : "no clear difference";
  return [
    baseline,
    isAccuracy ? "accuracy" : target === "direction" ? "Brier score" : "squared log error",
    level(modelLoss),
    level(baselineLoss),
    `${gain(low)} to ${gain(high)}`,
    html`<span class="tag ${result}">${result}</span>`,
  ];
}

function scores({ target, date, scores, versionId }: Decision): Html {
  const rows = scores.flatMap(({ name, score }) =>
    score.comparisons.map((comparison) => [name, ...comparisonCells(target, comparison)]),
  );
  const headings = ["Model", "Baseline", "Measure", "Model's", "Baseline's", "Advantage, 95% interval", "Model is"];
  return html`${table(headings, rows)}
    <p class="note">Scored on ${scores[0]?.score.rows.toLocaleString("en-US")} days up to ${date} that the models had
      not seen. In use: ${versionId ?? "the baseline"}.</p>`;
}

function importance({ target, versionId, importance: { name, features } }: Decision): Html {
  const largest = features[0]?.share || 1;
  const rows = features.map(({ feature, share }) => [
    FEATURES[feature],
    html`<i class="bar" style="width:${((90 * share) / largest).toFixed(0)}px"></i> ${percent(share, 0)}`,
  ]);
  return html`<div>${table([`For ${target}: ${name}${versionId ? "" : ", not in use"}`, "Share"], rows)}</div>`;
}

function assessment(target: Target, outlook: Outlook): Html {
  const decision = outlook.decisions.find((candidate) => candidate.target === target);
  return html`<h3>${TITLES[target]}</h3>
    <p class="verdict ${decision?.versionId ? "better" : ""}">${verdictOn(target, outlook)}</p>
    ${decision && scores(decision)}`;
}

function trackRecord(record: TrackRecord): Html {
  if (record.scoredDays === 0) return html`<p class="note">No earlier forecast has an outcome yet.</p>`;
  const share = (part: number, whole: number): string =>
    whole > 0 ? `${percent(part / whole, 0)} of ${whole}` : "none yet";
  return table(
    ["Outcome", "Share"],
    [
      ["Direction right", share(record.directionRight, record.scoredDays)],
      ['"Always up" right', share(record.upDays, record.scoredDays)],
      [`Close within its ${RANGE}`, share(record.closeInRange, record.scoredDays)],
      [`Volatility within its ${RANGE}`, share(record.volatilityInRange, record.scoredPeriods)],
    ],
  );
}

export function symbolSection(outlook: Outlook, features: FeatureTable, today: string): Html {
  const { featured, decisions } = outlook;
  const { dates } = features;
  return html`<section>
    <h2>${featured.symbol}
      <small>${dates.length.toLocaleString("en-US")} bars, ${dates[0]} to ${dates.at(-1)}, source: ${featured.source}</small></h2>
    ${daysBetween(featured.lastDate, today) > STALE_DAYS ? staleNotice(featured.lastDate) : ""}
    ${cards(outlook)}
    ${charts(features)}
    ${TARGETS.map((target) => assessment(target, outlook))}
    ${decisions.length > 0 ? html`<h3>Feature importance</h3><div class="halves">${decisions.map(importance)}</div>` : ""}
    <div class="halves">
      <div><h3>Data quality</h3>${table(["Finding", "Count"], findingsOf(featured.quality))}</div>
      <div><h3>Earlier forecasts</h3>${trackRecord(outlook.trackRecord)}</div>
    </div>
  </section>`;
}

import { type Html, html } from "millrace/operators";
import { BASELINE } from "../models/forecast.js";
import type { Problem } from "../sources/files.js";
import type { Outlook } from "../tasks/predict.js";
import { STYLE } from "./style.js";
import { table } from "./table.js";
import { findingsOf, percent, price, RANGE } from "./words.js";

/** Keeps the page small enough to mail. The overview has every symbol. */
export const SYMBOLS_IN_DETAIL = 20;

function overviewRow({ featured, forecast }: Outlook): unknown[] {
  const marked = (text: string, model: string): Html =>
    html`${text}<br>${model === BASELINE ? html`<span class="tag">baseline</span>` : html`<span class="tag better">model</span>`}`;
  const findings = findingsOf(featured.quality).filter(([, count]) => count > 0);
  return [
    html`<b>${featured.symbol}</b>`,
    forecast.date,
    price(forecast.close),
    marked(percent(forecast.probabilityUp), forecast.directionModel),
    `${price(forecast.closeLow)} to ${price(forecast.closeHigh)}`,
    marked(percent(forecast.volatility, 2), forecast.volatilityModel),
    findings.length > 0 ? findings.map(([finding, count]) => html`<p class="note">${finding}: ${count}</p>`) : "clean",
  ];
}

function overview(outlooks: Outlook[]): Html {
  const headings = [
    "Symbol",
    "Last bar",
    "Close",
    "Chance of a rise",
    `Next close, ${RANGE}`,
    "Daily volatility",
    "Data",
  ];
  const cut = outlooks.length > SYMBOLS_IN_DETAIL ? `The first ${SYMBOLS_IN_DETAIL} symbols follow in detail.` : "";
  return html`<section><h2>Overview</h2>${table(headings, outlooks.map(overviewRow))}
    <p class="note">"Baseline" marks a figure for which no model has beaten the naive baseline. ${cut}</p></section>`;
}

function failures(problems: Problem[]): Html {
  return html`<section class="failed"><h2>No forecast</h2>
    ${problems.map(({ symbol, problem }) => html`<p><b>${symbol}</b>: ${problem}</p>`)}</section>`;
}

export function page(content: { date: string; outlooks: Outlook[]; problems: Problem[]; sections: Html[] }): Html {
  const { date, outlooks, problems, sections } = content;
  return html`<!doctype html>
<html lang="en">
<head>
  <meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
  <title>Market forecast, ${date}</title>${STYLE}
</head>
<body>
  <h1>Market forecast <small>${date}</small></h1>
  ${problems.length > 0 ? failures(problems) : ""}
  ${outlooks.length > 1 ? overview(outlooks) : ""}
  ${sections}
  <p class="note">Each year is predicted by models fitted on the years before it. A model is used only if it beats every
    baseline with 95% confidence. Scores take no account of trading costs, and none of this is investment advice.</p>
</body>
</html>`;
}

import { scaleLinear, scaleUtc } from "d3-scale";
import { type Html, html } from "millrace/operators";

const WIDTH = 960;
const MARGIN = { top: 8, right: 64, bottom: 22, left: 4 };

export interface Chart {
  title: string;
  height: number;
  dates: string[];
  /** `colour` names a class of the style sheet. */
  lines: { label: string; colour: "first" | "second"; values: Float64Array }[];
  band?: { label: string; low: Float64Array; high: Float64Array };
  /** Fixes the axis to run from the first of these to the last. */
  ticks?: number[];
  unit?: string;
}

/** Inline SVG, so that the page needs no script and no other file. */
export function chart({ title, height, dates, lines, band, ticks, unit = "" }: Chart): Html {
  const times = dates.map((date) => new Date(date));
  const plotted = [...lines.map((line) => line.values), ...(band ? [band.low, band.high] : [])];
  const values = ticks ?? plotted.flatMap((column) => [...column]);
  const x = scaleUtc([times[0] as Date, times.at(-1) as Date], [MARGIN.left, WIDTH - MARGIN.right]);
  const y = scaleLinear([Math.min(...values), Math.max(...values)], [height - MARGIN.bottom, MARGIN.top]);
  const tickCount = Math.round(height / 50);
  if (!ticks) y.nice(tickCount);
  const points = (column: Float64Array): string[] =>
    times.map((time, row) => `${x(time).toFixed(1)},${y(column[row] as number).toFixed(1)}`);

  const levels = (ticks ?? y.ticks(tickCount)).map(
    (level) => html`<path class="grid" d="M${MARGIN.left},${y(level)}H${WIDTH - MARGIN.right}"/>
      <text x="${WIDTH - MARGIN.right + 8}" y="${y(level) + 4}">${y.tickFormat(tickCount)(level)}${unit}</text>`,
  );
  const months = x
    .ticks(8)
    .filter((time) => x(time) > 30)
    .map(
      (time) =>
        html`<text x="${x(time)}" y="${height - 4}" text-anchor="middle">${x.tickFormat(8, "%b %Y")(time)}</text>`,
    );
  return html`<figure>
    <figcaption><b>${title}</b>${lines.map(({ label, colour }) => html`<span class="key ${colour}">${label}</span>`)}
      ${band && html`<span class="key band">${band.label}</span>`}</figcaption>
    <svg viewBox="0 0 ${WIDTH} ${height}" role="img" aria-label="${title}">${levels}${months}
      ${band && html`<polygon class="band" points="${[...points(band.high), ...points(band.low).reverse()].join(" ")}"/>`}
      ${lines.toReversed().map(({ colour, values }) => html`<polyline class="${colour}" points="${points(values).join(" ")}"/>`)}
    </svg>
  </figure>`;
}

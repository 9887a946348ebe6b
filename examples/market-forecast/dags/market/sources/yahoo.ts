import { z } from "zod";
import { DAY_MS, DataError, type Series, seriesOf } from "../prices/bars.js";
import { type Download, getJson } from "./request.js";

const column = z.array(z.number().nullable()).default([]);
const chartResult = z.object({
  meta: z.object({
    symbol: z.string(),
    exchangeTimezoneName: z.string(),
    regularMarketTime: z.number().nullish(),
    currentTradingPeriod: z.object({ regular: z.object({ start: z.number(), end: z.number() }) }).nullish(),
  }),
  timestamp: z.array(z.number()).default([]),
  indicators: z.object({
    quote: z.tuple([z.object({ open: column, high: column, low: column, close: column, volume: column })]),
  }),
});
const chartReply = z.object({ chart: z.object({ result: z.tuple([chartResult]) }) });
const chartError = z.object({ chart: z.object({ error: z.object({ description: z.string() }) }) });

function seriesOfChart({ meta, timestamp, indicators }: z.output<typeof chartResult>, nowSeconds: number): Series {
  // Swedish writes dates as YYYY-MM-DD.
  const calendar = new Intl.DateTimeFormat("sv", { timeZone: meta.exchangeTimezoneName });
  const dateOf = (seconds: number): string => calendar.format(seconds * 1000);
  const session = meta.currentTradingPeriod?.regular ?? { start: nowSeconds, end: Number.POSITIVE_INFINITY };
  // A session that starts the evening before, as in futures, belongs to the day on which it ends.
  const sessionDate = dateOf(Number.isFinite(session.end) ? session.end - 1 : session.start);
  const [quote] = indicators.quote;
  const bars = timestamp.map((seconds, row) => ({
    date: dateOf(seconds),
    open: quote.open[row] ?? Number.NaN,
    high: quote.high[row] ?? Number.NaN,
    low: quote.low[row] ?? Number.NaN,
    close: quote.close[row] ?? Number.NaN,
    volume: quote.volume[row] ?? Number.NaN,
  }));
  const finished = bars.filter(({ date }) => date < sessionDate || (date === sessionDate && nowSeconds >= session.end));
  return seriesOf(meta.symbol, finished);
}

export async function downloadFromYahoo({ baseUrl, symbol, since, now, signal }: Download): Promise<Series> {
  const url = new URL(`${baseUrl}/v8/finance/chart/${encodeURIComponent(symbol)}`);
  url.search = new URLSearchParams({
    // East of Greenwich a day starts before it does in UTC.
    period1: String(since ? (Date.parse(since) - DAY_MS) / 1000 : 0),
    period2: String(Math.ceil(now / 1000)),
    interval: "1d",
    events: "div|split",
  }).toString();
  const body = await getJson(url, signal, (reply) => chartError.safeParse(reply).data?.chart.error.description);
  const reply = chartReply.safeParse(body);
  if (!reply.success) throw new Error(`${url.host} sent no chart: ${z.prettifyError(reply.error)}`);
  return seriesOfChart(reply.data.chart.result[0], now / 1000);
}

/** A chart reply saved to a file, on its own or inside a recording of the exchange. */
export function readSavedChart(json: string): Series {
  let found: z.output<typeof chartResult> | undefined;
  JSON.parse(json, (key, value) => {
    if (key === "chart") found ??= chartReply.safeParse({ chart: value }).data?.chart.result[0];
    return value;
  });
  if (!found) throw new DataError("it holds no Yahoo chart reply, the only JSON that can be read. Use CSV.");
  return seriesOfChart(found, found.meta.regularMarketTime ?? Date.now() / 1000);
}

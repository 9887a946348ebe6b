import { z } from "zod";
import { type Bar, type Series, seriesOf, utcDate } from "../prices/bars.js";
import { type Download, getJson } from "./request.js";

const PAGE_SIZE = 1000;
const decimal = z.string().transform(Number);
const klines = z.array(z.tuple([z.number(), decimal, decimal, decimal, decimal, decimal, z.number()], z.unknown()));
const refusal = z.object({ msg: z.string() });

export async function downloadFromBinance({ baseUrl, symbol, since, now, signal }: Download): Promise<Series> {
  const bars: Bar[] = [];
  let startTime = since ? Date.parse(since) : 0;
  for (;;) {
    const query = { symbol, interval: "1d", startTime: String(startTime), limit: String(PAGE_SIZE) };
    const url = new URL(`${baseUrl}/api/v3/klines?${new URLSearchParams(query)}`);
    const page = klines.safeParse(await getJson(url, signal, (reply) => refusal.safeParse(reply).data?.msg));
    if (!page.success) throw new Error(`${url.host} sent no klines: ${page.error.issues[0]?.message}`);
    for (const [openTime, open, high, low, close, volume, closeTime] of page.data) {
      if (closeTime < now) bars.push({ date: utcDate(openTime), open, high, low, close, volume });
    }
    const lastOpenTime = page.data.at(-1)?.[0] ?? 0;
    if (page.data.length < PAGE_SIZE) return seriesOf(symbol, bars);
    if (lastOpenTime < startTime) throw new Error(`${url.host} sent the same page twice.`);
    startTime = lastOpenTime + 1;
  }
}

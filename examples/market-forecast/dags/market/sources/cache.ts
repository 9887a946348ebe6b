import { existsSync } from "node:fs";
import { type Bar, DataError, type Field, type Series, toBars, toTable } from "../prices/bars.js";
import { replaceFile } from "../storage/folder.js";
import { readParquet, writeParquet } from "../storage/parquet.js";
import type { Download, LiveSource } from "./request.js";

/** Bars asked for again, to see whether the source still tells the same history. */
const OVERLAP_BARS = 5;
const TOLERANCE = 0.001;

function agrees(overlap: Bar[], fresh: Bar[]): boolean {
  const closes = new Map(fresh.map((bar) => [bar.date, bar.close]));
  return overlap.every((bar) => Math.abs((closes.get(bar.date) ?? 0) / bar.close - 1) < TOLERANCE);
}

/** Brings the history cached at `path` up to date, asking only for what is new unless a split has rewritten it. */
export async function updateCache(
  path: string,
  source: LiveSource,
  download: Download,
): Promise<Series & { isRewritten: boolean }> {
  const cached = existsSync(path) ? toBars(await readParquet<Field>(path)) : [];
  const overlap = cached.slice(-OVERLAP_BARS);
  let fresh = await source({ ...download, since: overlap[0]?.date });
  if (fresh.bars.length === 0) {
    const message = `the source sent no finished bars for ${download.symbol}.`;
    throw cached.length > 0 ? new Error(message) : new DataError(message);
  }
  const isRewritten = !agrees(overlap, fresh.bars);
  if (isRewritten) fresh = await source(download);
  const firstFresh = fresh.bars[0]?.date ?? "";
  const bars = [...(isRewritten ? [] : cached.filter((bar) => bar.date < firstFresh)), ...fresh.bars];
  replaceFile(path, (scratch) => writeParquet(scratch, toTable(bars)));
  return { ...fresh, symbol: download.symbol, bars, isRewritten };
}

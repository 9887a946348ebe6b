import type { Item, Ref, Scope, StoredFile } from "millrace";
import { buildFeatures } from "../analysis/features.js";
import { DataError, type Field, toBars, toTable } from "../prices/bars.js";
import { cleanBars, type Quality } from "../prices/clean.js";
import type { Problem } from "../sources/files.js";
import type { SeriesKey } from "../storage/database.js";
import type { Fetched } from "./fetch.js";
import { forSymbol, openTable, saveTable } from "./support.js";

export interface Featured extends SeriesKey {
  lastDate: string;
  quality: Quality;
  features: StoredFile;
}

export function declarePreparation(g: Scope, fetched: Item<Fetched | Problem>): Ref<Featured> {
  const cleaned = g.task("clean", { inputs: { fetched } }, ({ fetched }) =>
    forSymbol(fetched.symbol, async () => {
      // Failing here, and not in `fetch`, leaves the other symbols to go on.
      if ("problem" in fetched) throw new DataError(fetched.problem);
      const { source, symbol, lastDate, findings } = fetched;
      const { bars, quality } = cleanBars(toBars(await openTable<Field>(fetched.bars)), findings);
      return { source, symbol, lastDate, quality, bars: await saveTable(`${symbol}-clean`, toTable(bars)) };
    }),
  );
  return g.task("features", { inputs: { cleaned } }, ({ cleaned: { bars, ...series } }) =>
    forSymbol(series.symbol, async () => {
      const table = buildFeatures(await openTable<Field>(bars));
      return { ...series, features: await saveTable(`${series.symbol}-features`, table) };
    }),
  );
}

// Works out from a file's first rows which column holds what.
import { DataError, type Field, PRICES } from "./bars.js";
import { looksLikeDate } from "./dates.js";
import { looksLikeNumber } from "./numbers.js";

type Role = Field | "date" | "symbol";

/** Headings without case, accents or punctuation. Where a file has several for one role, the earliest here wins. */
const HEADINGS: Record<Role, string> = {
  date: "date tradedate tradingdate datum fecha data dtyyyymmdd datetime opentime timeopen timestamp day time",
  symbol: "symbol ticker stock tickersymbol instrument code name",
  open: "open openprice opening openingprice first erster eroffnung eroffnungskurs ouverture ouv apertura abertura o",
  high: "high highprice max maximum hoch hochst tageshoch haut plushaut maximo maxima massimo h",
  low: "low lowprice min minimum tief tiefst tagestief bas plusbas minimo minima l",
  close:
    "close closelast closeprice closing closingprice schlusskurs schluss cloture cierre chiusura fechamento " +
    "last lastprice zuletzt dernier ultimo settle price c adjclose adjustedclose",
  volume: "volume vol totalvolume sharestraded shares stuecke stucke stuck tickvol tickvolume volumen v",
};

export interface ColumnSet {
  /** Set when the header names the symbol that these columns belong to. */
  symbol?: string;
  /** -1 for a volume that the file lacks. */
  fields: Record<Field, number>;
}

export interface Layout {
  headerRows: number;
  hasHeadings: boolean;
  date: number;
  /** The column that names each row's symbol, or -1. */
  symbol: number;
  sets: ColumnSet[];
}

function simplify(heading: string): string {
  // Such as "AAPL.Open" from R, or "Open (USD)".
  const bare = heading.replace(/^[A-Z]+\.(?=[A-Z][a-z])|\(.*\)|\[.*\]|\b(USD|EUR|GBP)$/g, "").normalize("NFD");
  return bare.toLowerCase().replace(/[^a-z]/g, "");
}

function findColumn(headings: string[], role: Role): number {
  const simple = headings.map(simplify);
  const name = HEADINGS[role].split(" ").find((candidate) => simple.includes(candidate));
  return name ? simple.indexOf(name) : -1;
}

function missingPrices(row: string[]): Field[] {
  return PRICES.filter((price) => findColumn(row, price) < 0);
}

function isDataRow(row: string[]): boolean {
  return row.some(looksLikeDate) && row.filter(looksLikeNumber).length >= PRICES.length;
}

function fieldsAt(locate: (field: Field, position: number) => number): Record<Field, number> {
  return {
    open: locate("open", 0),
    high: locate("high", 1),
    low: locate("low", 2),
    close: locate("close", 3),
    volume: locate("volume", 4),
  };
}

/** A second header row, as pandas writes it, may give each column a symbol. */
function columnSets(headings: string[], symbols: string[] | undefined): ColumnSet[] {
  if (!symbols) return [{ fields: fieldsAt((field) => findColumn(headings, field)) }];
  return [...new Set(symbols.slice(1).filter(Boolean))].map((symbol) => {
    const own = headings.map((heading, column) => (column > 0 && symbols[column] === symbol ? heading : ""));
    return { symbol, fields: fieldsAt((field) => findColumn(own, field)) };
  });
}

function headedLayout(rows: string[][], headingRow: number): Layout {
  const headings = rows[headingRow] as string[];
  const sample = rows.slice(headingRow + 1).find(isDataRow);
  const named = findColumn(headings, "date");
  const date = named >= 0 ? named : (sample?.findIndex(looksLikeDate) ?? -1);
  if (date < 0) throw new DataError(`none of the columns (${headings.join(", ")}) holds dates. Head one "Date".`);
  const symbols = [rows[headingRow - 1], rows[headingRow + 1]].find(
    (row) => row?.length === headings.length && findColumn(row.slice(0, 1), "symbol") === 0 && row.at(-1),
  );
  return {
    headerRows: Math.max(headingRow, symbols ? rows.indexOf(symbols) : 0) + 1,
    hasHeadings: true,
    date,
    symbol: symbols ? -1 : findColumn(headings, "symbol"),
    sets: columnSets(headings, symbols),
  };
}

/** Without headings, the columns are taken to be: the date, perhaps a time, open, high, low, close, volume. */
function bareLayout(rows: string[][], firstDataRow: number): Layout {
  const sample = rows[firstDataRow] as string[];
  const date = sample.findIndex(looksLikeDate);
  const open = sample.findIndex((cell, column) => column > date && looksLikeNumber(cell));
  const symbol = date > 0 && /^\p{L}/u.test(sample[0] as string) ? 0 : -1;
  const sets = [{ fields: fieldsAt((_, position) => open + position) }];
  return { headerRows: firstDataRow, hasHeadings: false, date, symbol, sets };
}

export function recogniseLayout(rows: string[][]): Layout {
  const headingRow = rows.findIndex((row) => missingPrices(row).length === 0);
  if (headingRow >= 0) return headedLayout(rows, headingRow);

  const firstDataRow = rows.findIndex(isDataRow);
  const above = firstDataRow < 0 ? rows : rows.slice(0, firstDataRow);
  const header =
    above.find((row) => missingPrices(row).length < PRICES.length) ??
    above.findLast((row) => firstDataRow >= 0 && row.filter(Boolean).length > PRICES.length);
  if (header) {
    throw new DataError(
      `found no column for ${missingPrices(header).join(", ")} among: ${header.join(", ").slice(0, 300)}. ` +
        "Head the columns Date, Open, High, Low, Close and, if there is one, Volume.",
    );
  }
  if (firstDataRow < 0) throw new DataError("found no rows with a date and open, high, low and close prices.");
  return bareLayout(rows, firstDataRow);
}

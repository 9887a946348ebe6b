import { DataError } from "./bars.js";

/** Currency signs and codes, and the spaces and apostrophes that group digits. */
const DECORATION = /^[A-Z]{0,3}\p{Sc}|^[A-Z]{3}(?=[\s\d])|(?<=[\s\d])[A-Z]{3}$|[\p{Sc}\s'’+]/gu;
const EXPONENTS: Record<string, number> = { k: 3, m: 6, b: 9, t: 12 };
const FORMS = {
  ".": /^(-?(?:\d*|[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}))(?:\.(\d*))?(?:e(-?\d+)|([kmbt]))?$/i,
  ",": /^(-?(?:\d*|[1-9]\d{0,2}(?:\.\d{3})+))(?:,(\d*))?(?:e(-?\d+)|([kmbt]))?$/i,
};
type DecimalMark = keyof typeof FORMS;

function readNumber(cell: string, mark: DecimalMark): number {
  const [, whole = "", fraction = "", exponent, suffix = ""] = FORMS[mark].exec(cell.replace(DECORATION, "")) ?? [];
  // Scaling in the text keeps 65.59K exactly 65590.
  return Number(`${whole.replace(/[.,]/g, "")}.${fraction}e${exponent ?? EXPONENTS[suffix.toLowerCase()] ?? 0}`);
}

export function looksLikeNumber(cell: string): boolean {
  return !Number.isNaN(readNumber(cell, ".")) || !Number.isNaN(readNumber(cell, ","));
}

/** Learns from all of a file's numbers whether its decimal mark is the point or the comma, and then reads them. */
export class NumberForm {
  private readonly votes = { ".": 0, ",": 0 };
  private eitherWay?: string;

  constructor(private readonly delimiter: string) {}

  observe(cell: string): void {
    const bare = cell.replace(DECORATION, "");
    if (!/[.,]/.test(bare)) return;
    const [point, comma] = [FORMS["."].test(bare), FORMS[","].test(bare)];
    if (point && comma) this.eitherWay ??= cell;
    else if (point || comma) this.votes[point ? "." : ","]++;
  }

  /** The reader gives NaN for a cell that is no number. */
  reader(): (cell: string) => number {
    const { ".": points, ",": commas } = this.votes;
    // Where the comma is the decimal mark, files are separated by semicolons; elsewhere 110.123 is what it seems.
    if (points === commas && this.eitherWay && (this.eitherWay.includes(",") || this.delimiter === ";")) {
      throw new DataError(
        `numbers such as "${this.eitherWay}" are ambiguous: the mark could group thousands or start the decimals. ` +
          "Save the file separated by commas, with decimal points and no thousands separators.",
      );
    }
    const mark = commas > points ? "," : ".";
    return (cell) => readNumber(cell, mark);
  }
}

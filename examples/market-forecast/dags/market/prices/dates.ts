// Dates are taken as written: moving `2023-04-14 00:00+09:00` to UTC would put the bar on the wrong day.
import { DAY_MS, DataError, utcDate } from "./bars.js";

const YEAR_FIRST = /^(\d{4})[-/.年] ?(\d{1,2})[-/.月] ?(\d{1,2})(?!\d)/;
const COMPACT = /^((?:19|20)\d\d)(\d\d)(\d\d)(?:$|[ T])/;
const YEAR_LAST = /^(\d{1,2})[-/.] ?(\d{1,2})[-/.] ?(\d{4}|\d\d)(?!\d)/;
const DAY_THEN_NAME = /^(?:\p{L}+,? )?(\d{1,2})(?:st|nd|rd|th)?[-/. ]*(\p{L}{3,})[-/., ]*(\d{4}|\d\d)(?!\d)/u;
const NAME_THEN_DAY = /^(?:\p{L}+,? )?(\p{L}{3,})[-/. ]+(\d{1,2})(?:st|nd|rd|th)?[-/., ]+(\d{4}|\d\d)(?!\d)/u;
const EPOCH = /^(\d{9,10}|\d{12,13}|\d{15,16})(?:\.0+)?$/;
const SPREADSHEET_SERIAL = /^[1-6]\d{4}(?:[.,]\d+)?$/;
const SPREADSHEET_DAY_ZERO = Date.UTC(1899, 11, 30);

const MONTHS = new Map(
  ["en", "de", "fr", "es"].flatMap((locale) =>
    (["long", "short"] as const).flatMap((month) => {
      const names = new Intl.DateTimeFormat(locale, { month, timeZone: "UTC" });
      const nameOf = (index: number): string => names.format(Date.UTC(2000, index)).toLowerCase().replace(".", "");
      return Array.from({ length: 12 }, (_, index) => [nameOf(index), index + 1] as const);
    }),
  ),
);

function calendarDate(yearText = "", monthText = "", dayText = ""): string {
  const month = MONTHS.get(monthText.toLowerCase()) ?? Number(monthText);
  let year = Number(yearText);
  // Prices are from the past, which settles the century of a two-digit year.
  if (yearText.length === 2) year += 2000 + year <= new Date().getUTCFullYear() ? 2000 : 1900;
  const date = new Date(Date.UTC(year, month - 1, Number(dayText)));
  return date.getUTCMonth() === month - 1 ? utcDate(date.getTime()) : "";
}

function readUnambiguous(cell: string): string {
  const yearFirst = YEAR_FIRST.exec(cell) ?? COMPACT.exec(cell);
  if (yearFirst) return calendarDate(yearFirst[1], yearFirst[2], yearFirst[3]);
  const dayThenName = DAY_THEN_NAME.exec(cell);
  if (dayThenName) return calendarDate(dayThenName[3], dayThenName[2], dayThenName[1]);
  const nameThenDay = NAME_THEN_DAY.exec(cell);
  if (nameThenDay) return calendarDate(nameThenDay[3], nameThenDay[1], nameThenDay[2]);
  const epoch = EPOCH.exec(cell)?.[1];
  if (!epoch) return "";
  return utcDate(Number(epoch) * (epoch.length <= 10 ? 1000 : epoch.length <= 13 ? 1 : 0.001));
}

export function looksLikeDate(cell: string): boolean {
  return YEAR_LAST.test(cell) || readUnambiguous(cell) !== "";
}

/** Learns from a whole column whether the day or the month comes first, and then reads its cells. */
export class DateForm {
  private example?: string;
  private dayFirst?: string;
  private monthFirst?: string;
  private previousYear?: string;
  private yearLastCells = 0;
  private yearChanges = 0;

  observe(cell: string): void {
    const [, first, second, year] = YEAR_LAST.exec(cell) ?? [];
    if (!year) return;
    this.example ??= cell;
    if (Number(first) > 12 && Number(second) <= 12) this.dayFirst ??= cell;
    if (Number(second) > 12 && Number(first) <= 12) this.monthFirst ??= cell;
    this.yearLastCells++;
    if (year.length === 2 && year !== (this.previousYear ?? year)) this.yearChanges++;
    this.previousYear = year;
  }

  /** The reader gives YYYY-MM-DD, or "" for a cell that is no date. */
  reader(): (cell: string) => string {
    const doubt = this.doubt();
    if (doubt) throw new DataError(`${doubt}. Save the dates as YYYY-MM-DD.`);
    return (cell) => {
      const [, first, second, year] = YEAR_LAST.exec(cell) ?? [];
      if (year) return this.dayFirst ? calendarDate(year, second, first) : calendarDate(year, first, second);
      if (SPREADSHEET_SERIAL.test(cell)) return utcDate(SPREADSHEET_DAY_ZERO + Number.parseInt(cell, 10) * DAY_MS);
      return readUnambiguous(cell);
    };
  }

  private doubt(): string | undefined {
    if (this.dayFirst && this.monthFirst) {
      return `the dates mix day-first ("${this.dayFirst}") and month-first ("${this.monthFirst}")`;
    }
    if (this.example && !this.dayFirst && !this.monthFirst) {
      return `dates such as "${this.example}" are ambiguous: they could be day-first or month-first`;
    }
    if (this.yearChanges > this.yearLastCells / 2) {
      return `dates such as "${this.example}" are ambiguous: the year could come first or last`;
    }
    return undefined;
  }
}

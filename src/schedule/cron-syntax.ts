import { Refusal } from "../model/errors.js";

export interface CalendarDay {
  day: number;
  /** Sunday is 0. */
  weekday: number;
  daysInMonth: number;
}

type DayRule = (date: CalendarDay) => boolean;

/** What a cron expression allows. The lists ascend. */
export interface CronFields {
  seconds: number[];
  minutes: number[];
  hours: number[];
  months: number[];
  allowsDay: DayRule;
}

interface Field {
  name: string;
  min: number;
  max: number;
  names?: string[];
  /** The field's other forms, for error messages. */
  alsoTakes?: string;
}

const SECONDS: Field = { name: "second", min: 0, max: 59 };
const MINUTES: Field = { name: "minute", min: 0, max: 59 };
const HOURS: Field = { name: "hour", min: 0, max: 23 };
const DAYS: Field = { name: "day of the month", min: 1, max: 31, alsoTakes: "L (the last), 15W (the nearest weekday)" };
const MONTHS: Field = {
  name: "month",
  min: 1,
  max: 12,
  names: ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"],
  alsoTakes: "JAN to DEC",
};
const WEEKDAYS: Field = {
  name: "day of the week",
  min: 0,
  max: 6,
  names: ["sun", "mon", "tue", "wed", "thu", "fri", "sat"],
  alsoTakes: "7 (Sunday), SUN to SAT, L5 (the last Friday), 5#1 to 5#5 (the first to fifth Friday)",
};

const PRESETS = new Map([
  ["@hourly", "0 * * * *"],
  ["@daily", "0 0 * * *"],
  ["@midnight", "0 0 * * *"],
  ["@weekly", "0 0 * * 0"],
  ["@monthly", "0 0 1 * *"],
  ["@quarterly", "0 0 1 */3 *"],
  ["@yearly", "0 0 1 1 *"],
  ["@annually", "0 0 1 1 *"],
]);

/** The five or six fields of an expression or preset, as written. */
export function splitCron(expression: string): string[] {
  const text = expression.trim();
  return (PRESETS.get(text.toLowerCase()) ?? text).split(/\s+/);
}

export function parseCron(expression: string): CronFields {
  try {
    return parseFields(splitCron(expression));
  } catch (error) {
    throw new Refusal("invalid", `The cron expression "${expression}" is not valid: ${(error as Error).message}.`);
  }
}

function parseFields(fields: string[]): CronFields {
  if (fields.length !== 5 && fields.length !== 6) {
    throw new Error(
      "it needs five fields (minute, hour, day of the month, month, day of the week) and may have a sixth (second), " +
        `or is one of ${[...PRESETS.keys()].join(", ")}`,
    );
  }
  const [minute = "", hour = "", day = "", month = "", weekday = "", second = "0"] = fields;
  return {
    minutes: parseList(minute, MINUTES),
    hours: parseList(hour, HOURS),
    months: parseList(month, MONTHS),
    seconds: parseList(second, SECONDS),
    allowsDay: parseDays(day, weekday),
  };
}

/** As in every cron, a day needs to match only one of the two day fields when both are restricted. */
function parseDays(days: string, weekdays: string): DayRule {
  const [dayItems = [], weekdayItems = []] = [days, weekdays].map((field) =>
    field === "*" || field === "?" ? [] : field.split(","),
  );
  const rules = [...dayItems.map(parseDayOfMonth), ...weekdayItems.map(parseDayOfWeek)];
  // Cron programs disagree on what these mixtures mean, so any choice would surprise someone.
  if (/w/i.test(days) && rules.length > 1) {
    throw new Error("W takes a single day of the month, and * as the day of the week");
  }
  if (/[#l]/i.test(weekdays) && dayItems.length > 0) {
    throw new Error(`with "${weekdays}" as the day of the week, the day of the month must be *`);
  }
  return (date) => rules.length === 0 || rules.some((rule) => rule(date));
}

function parseDayOfMonth(item: string): DayRule {
  if (item.toUpperCase() === "L") return ({ day, daysInMonth }) => day === daysInMonth;
  if (/^(\d+W|W\d+)$/i.test(item)) {
    const target = parseValue(item.replace(/W/i, ""), DAYS);
    return (date) => date.day === nearestWeekday(target, date);
  }
  const days = parseRange(item.replace(/-L\b/i, "-31"), DAYS);
  return ({ day }) => days.includes(day);
}

/** The Monday to Friday nearest to the `target` day, within the month of `date`. */
function nearestWeekday(target: number, date: CalendarDay): number {
  const day = Math.min(target, date.daysInMonth);
  const weekday = (date.weekday + day - date.day + 35) % 7;
  if (weekday === 6) return day === 1 ? 3 : day - 1;
  if (weekday === 0) return day === date.daysInMonth ? day - 2 : day + 1;
  return day;
}

function parseDayOfWeek(item: string): DayRule {
  const [, lastOf] = /^L(\w+)$/i.exec(item) ?? [];
  const [, nthOf, nth] = /^(.+)#([1-5])$/.exec(item) ?? [];
  const weekdays = parseRange(lastOf ?? nthOf ?? item, WEEKDAYS);
  return ({ day, weekday, daysInMonth }) =>
    weekdays.includes(weekday) && (!lastOf || day + 7 > daysInMonth) && (!nth || Math.ceil(day / 7) === Number(nth));
}

function parseList(list: string, field: Field): number[] {
  return [...new Set(list.split(",").flatMap((item) => parseRange(item, field)))].sort((a, b) => a - b);
}

/** A value, a range or a star, with or without a step. A range may wrap, as FRI-MON does. */
function parseRange(item: string, field: Field): number[] {
  const match = /^(?:\*|(\w+)(?:-(\w+))?)(?:\/(0*[1-9]\d*))?$/.exec(item);
  if (!match) throw badItem(item, field);
  const [, from, to, step] = match;
  const size = field.max - field.min + 1;
  let first = from ? parseValue(from, field) : field.min;
  if (first > field.max) first -= size; // Sunday as 7.
  let last = from && !step ? first : field.max;
  if (to) last = parseValue(to, field);
  if (last < first) last += size;
  const values: number[] = [];
  for (let value = first; value <= last; value += Number(step ?? 1)) {
    values.push(value > field.max ? value - size : value);
  }
  return values;
}

function parseValue(text: string, field: Field): number {
  const value = /^\d+$/.test(text) ? Number(text) : field.min + (field.names?.indexOf(text.toLowerCase()) ?? -1);
  if (value < field.min || value > (field === WEEKDAYS ? 7 : field.max)) throw badItem(text, field);
  return value;
}

function badItem(item: string, { name, min, max, alsoTakes }: Field): Error {
  const values = alsoTakes ? `${min} to ${max}, ${alsoTakes}` : `${min} to ${max}`;
  return new Error(`the ${name} cannot be "${item}". It takes ${values}, *, lists, ranges and steps of 1 or more`);
}

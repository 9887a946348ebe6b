import cronstrue from "cronstrue";
import type { AssetExpression, DagSummary } from "../model/dag.js";
import type { Timetable } from "../model/schedule.js";
import { parseCron, splitCron } from "./cron-syntax.js";
import { DAY, HOUR, MINUTE, SECOND } from "./units.js";

type Scheduled = Pick<DagSummary, "schedule" | "consumes">;

/** A few characters for a table's cell, or null for a DAG that only runs by hand. */
export function summarizeSchedule({ schedule: { timetable }, consumes }: Scheduled): string | null {
  if (!timetable) return consumes ? "Asset" : null;
  return consumes ? `Asset or ${summarizeTimetable(timetable)}` : summarizeTimetable(timetable);
}

function summarizeTimetable(timetable: Timetable): string {
  if (timetable.kind === "once") return "@once";
  if ("cron" in timetable) return splitCron(timetable.cron).join(" ");
  return `every ${periodInWords(timetable.kind === "every" ? timetable.everyMs : timetable.deltaMs)}`;
}

/** What starts a DAG's runs, in words. */
export function describeSchedule({ schedule: { timetable, timezone }, consumes }: Scheduled): string {
  const causes: string[] = [];
  if (timetable) causes.push(describeTimetable(timetable, timezone));
  if (consumes) causes.push(`after an update to ${describeAssets(consumes)}`);
  const words = causes.join(", or ") || "only when triggered";
  return words.charAt(0).toUpperCase() + words.slice(1);
}

function describeTimetable(timetable: Timetable, timezone: string): string {
  if (timetable.kind === "once") return "once";
  return "cron" in timetable ? `${describeCron(timetable.cron)} (${timezone})` : summarizeTimetable(timetable);
}

function describeCron(expression: string): string {
  const [minute = "", hour = "", day, month, weekday = "", second = ""] = splitCron(expression);
  const { seconds, minutes, hours } = parseCron(expression);
  const time = [
    listedIfUneven(second, seconds, 60),
    listedIfUneven(minute, minutes, 60),
    listedIfUneven(hour, hours, 24),
  ];
  // cronstrue wants the seconds first, and the last Friday as 5L.
  const fields = [...time, day, month, weekday.replace(/\bL(\w+)/gi, "$1L")];
  return cronstrue.toString(fields.join(" "), { use24HourTimeFormat: true });
}

/** A step begins again with each hour or day, so a step of 45 is not "every 45 minutes". */
function listedIfUneven(field: string, values: number[], size: number): string {
  const step = Number(/^(?:\*|\d+)\/(\d+)$/.exec(field)?.[1] ?? 1);
  return size % step === 0 ? field : values.join();
}

function describeAssets(expression: AssetExpression, nested = false): string {
  if (typeof expression === "string") return expression;
  const [parts, joiner] = "all" in expression ? [expression.all, " and "] : [expression.any, " or "];
  const words = parts.map((part) => describeAssets(part, nested || parts.length > 1)).join(joiner);
  return nested && parts.length > 1 ? `(${words})` : words;
}

function periodInWords(period: number): string {
  const units = Object.entries({ day: DAY, hour: HOUR, minute: MINUTE });
  const [name, unit] = units.find(([, length]) => period % length === 0) ?? ["second", SECOND];
  return period === unit ? name : `${period / unit} ${name}s`;
}

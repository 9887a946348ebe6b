import { stat } from "node:fs/promises";
import { isAbsolute } from "node:path";
import { context } from "../sdk/context.js";
import { refuse } from "./refuse.js";

/**
 * The files that match a glob or lie in a folder, sorted, or false while there are none.
 *
 * @example
 * d.sensor("wait", { every: "30s", giveUpAfter: "2h" }, (_, { run }) => fileExists(`drops/${run.date}/*.csv`));
 */
export async function fileExists(pattern: string): Promise<string[] | false> {
  context().record("file", pattern);
  // A name such as "sales (1).csv" is not meant as a glob.
  if ((await stat(pattern).catch(() => undefined))?.isFile()) return [pattern];
  const { glob } = await import("tinyglobby");
  const files = await glob(pattern, { absolute: isAbsolute(pattern), signal: context().signal });
  return files.length > 0 && files.sort();
}

/** Whether a moment has come: a Date, or a time such as "09:30" on the run's date in the DAG's time zone. */
export async function timeReached(time: Date | string): Promise<boolean> {
  const moment = typeof time === "string" ? await onRunDate(time) : time;
  if (Number.isNaN(moment.getTime())) refuse(`timeReached: "${time}" is neither a Date nor a time such as "09:30"`);
  context().record("time", moment.toISOString());
  return Date.now() >= moment.getTime();
}

async function onRunDate(time: string): Promise<Date> {
  const { DateTime } = await import("luxon");
  const { run, dag } = context();
  return DateTime.fromISO(`${run.date}T${time.replace(/^\d:/, "0$&")}`, { zone: dag.timezone }).toJSDate();
}

// Naming a run on the command line, and starting one.
import type { Client, ResultOf } from "../api/client.js";
import { rawJson } from "../api/json.js";
import { Refusal } from "../model/errors.js";
import { didYouMean } from "../model/suggest.js";
import { type Session, unlessMissing } from "./session.js";
import { pick, printRecords } from "./terminal/records.js";
import { note } from "./terminal/text.js";
import type { Format } from "./usage.js";

export type Run = ResultOf<"GET /api/v2/dags/{dag_id}/dagRuns/{dag_run_id}">;
export type RunPath = Pick<Run, "dag_id" | "dag_run_id">;

export const looksLikeDate = (text: string): boolean => /^\d{4}-\d\d-\d\d([T ]|$)/.test(text);
export const pathOf = (run: RunPath): RunPath => pick(run, ["dag_id", "dag_run_id"]);

/** Reads dates in the DAG's zone, where a bare one stands for its whole day. */
export async function dateRange(
  api: Client,
  dag_id: string,
  from?: string,
  to?: string,
): Promise<{ date_gte?: string; date_lte?: string }> {
  if (from === undefined && to === undefined) return {};
  const { parseInstant } = await import("../schedule/dates.js");
  const { timezone } = await api.call("GET /api/v2/dags/{dag_id}/details", { params: { dag_id } });
  const read = (text: string | undefined, edge: "start" | "end"): string | undefined =>
    text === undefined ? undefined : new Date(parseInstant(text, timezone, edge)).toISOString();
  return { date_gte: read(from, "start"), date_lte: read(to, "end") };
}

/** By its id or its date. With neither, the latest. */
export async function findRun(api: Client, dag_id: string, name: string | undefined): Promise<Run> {
  const list = async (query: object): Promise<Run[]> =>
    (
      await api.call("GET /api/v2/dags/{dag_id}/dagRuns", {
        params: { dag_id },
        query: { order_by: ["-id"], ...query },
      })
    ).dag_runs;
  if (name === undefined)
    return (await list({ limit: 1 }))[0] ?? Promise.reject(new Refusal("not_found", `"${dag_id}" has no runs.`));
  const params = { dag_id, dag_run_id: name };
  const byId = await unlessMissing(api.call("GET /api/v2/dags/{dag_id}/dagRuns/{dag_run_id}", { params }));
  if (byId) return byId;
  const runs = await list(looksLikeDate(name) ? await dateRange(api, dag_id, name, name) : {});
  const ids = runs.map((run) => run.dag_run_id);
  if (!looksLikeDate(name) || !runs[0])
    throw new Refusal("not_found", `"${dag_id}" has no run "${name}".${didYouMean(name, ids)}`);
  if (runs.length > 1)
    throw new Refusal("conflict", `"${dag_id}" has several runs for ${name}. Name one: ${ids.slice(0, 10).join(", ")}`);
  return runs[0];
}

/** Before work is asked for. Answers a function to call once it has been. */
export async function expectServer(session: Session, wait: boolean | undefined): Promise<() => void> {
  if (await session.serverRuns()) return () => {};
  if (wait)
    throw new Refusal(
      "conflict",
      "No server is running, so --wait would never end. Nothing was started. Start one with: millrace standalone",
    );
  return () => note("No server is running, so this waits until one does. Start it with: millrace standalone");
}

/** The run's conf, with its numbers as they were written. */
export async function confOf(api: Client, run: RunPath): Promise<string> {
  const { parse, stringify } = await import("lossless-json");
  const response = await api.send("GET /api/v2/dags/{dag_id}/dagRuns/{dag_run_id}", { params: pathOf(run) });
  return stringify(Object(parse(await response.text())).conf) ?? "{}";
}

const STARTED_FIELDS = [
  "dag_id",
  "dag_run_id",
  "data_interval_start",
  "data_interval_end",
  "end_date",
  "last_scheduling_decision",
  "logical_date",
  "run_type",
  "start_date",
  "state",
  "triggering_user_name",
] as const;

export async function startRun(
  session: Session,
  flags: { wait?: boolean; output: Format; conf?: string },
  start: (conf: Record<string, unknown> | undefined) => Promise<Run>,
): Promise<void> {
  const warn = await expectServer(session, flags.wait);
  const conf = rawJson(flags.conf ?? "{}");
  let run = await start(conf);
  warn();
  if (flags.wait) run = await (await import("./wait.js")).waitForRun(session, run);
  await printRecords([{ conf, ...pick(run, STARTED_FIELDS) }], flags.output);
}

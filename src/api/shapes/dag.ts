import { join } from "node:path";
import * as z from "zod";
import type { Platform } from "../../engine/platform.js";
import { describeSchedule, summarizeSchedule } from "../../schedule/describe.js";
import type { Dag, ParsedFile } from "../../store/views/dags.js";
import { loadGraphs, type Version } from "../../store/views/versions.js";
import { flag, integer, maybeIso, maybeNumber, maybeText, maybeTime, nothing, object, text, texts } from "../fields.js";
import { BUNDLE_NAME, DagVersion, showVersion } from "./version.js";

export const DagShape = z
  .object({
    dag_id: text,
    dag_display_name: text,
    is_paused: flag,
    is_stale: flag,
    last_parsed_time: maybeTime,
    last_parse_duration: maybeNumber,
    bundle_name: text,
    relative_fileloc: text,
    fileloc: text,
    file_token: text,
    description: maybeText,
    timetable_summary: maybeText,
    timetable_description: text,
    timetable_partitioned: flag,
    timetable_periodic: flag,
    is_backfillable: flag,
    tags: z.array(z.object({ name: text, dag_id: text, dag_display_name: text })),
    owners: texts,
    max_active_tasks: integer,
    max_active_runs: integer,
    max_consecutive_failed_dag_runs: integer,
    has_task_concurrency_limits: flag,
    has_import_errors: flag,
    next_dagrun_logical_date: maybeTime,
    next_dagrun_data_interval_start: maybeTime,
    next_dagrun_data_interval_end: maybeTime,
    next_dagrun_run_after: maybeTime,
    last_expired: nothing,
    bundle_version: nothing,
    allowed_run_types: nothing,
  })
  .meta({ id: "Dag" });

export const DagDetails = z
  .object({
    ...DagShape.shape,
    catchup: flag,
    concurrency: integer,
    dag_run_timeout: maybeText,
    asset_expression: object.nullable(),
    start_date: maybeTime,
    end_date: maybeTime,
    timezone: text,
    is_paused_upon_creation: flag,
    params: object,
    last_parsed: maybeTime,
    active_runs_count: integer,
    latest_dag_version: DagVersion,
    render_template_as_native_obj: flag,
    doc_md: nothing,
    template_search_path: nothing,
    default_args: nothing,
    params_schema: object.nullable().describe("The JSON Schema of a run's conf."),
    runtime: text,
  })
  .meta({ id: "DagDetails" });

export type ParsedFiles = Map<string, ParsedFile>;

export async function showDags(
  { database, settings }: Platform,
  dags: Dag[],
  files: ParsedFiles,
): Promise<z.output<typeof DagShape>[]> {
  const graph = await loadGraphs(
    database,
    dags.map(({ version }) => version.id),
  );
  return dags.map(({ id, paused, stale, nextTick, version: { id: versionId, summary } }) => {
    const file = files.get(summary.file);
    const { timetable } = summary.schedule;
    return {
      dag_id: id,
      dag_display_name: id,
      is_paused: paused,
      is_stale: stale,
      last_parsed_time: maybeIso(file?.parsedAt),
      last_parse_duration: file ? file.parseMs / 1000 : null,
      bundle_name: BUNDLE_NAME,
      relative_fileloc: summary.file,
      fileloc: join(settings.dagsFolder, summary.file),
      file_token: Buffer.from(summary.file).toString("base64url"),
      description: summary.description ?? null,
      timetable_summary: summarizeSchedule(summary),
      timetable_description: describeSchedule(summary),
      timetable_partitioned: false,
      timetable_periodic: timetable !== null && timetable.kind !== "once",
      is_backfillable: timetable !== null,
      tags: summary.tags.map((name) => ({ name, dag_id: id, dag_display_name: id })),
      owners: summary.owner ? [summary.owner] : [],
      max_active_tasks: summary.maxActiveTasks ?? settings.parallelism,
      max_active_runs: summary.maxActiveRuns,
      max_consecutive_failed_dag_runs: 0,
      has_task_concurrency_limits: [...graph(versionId).tasks.values()].some((task) => task.concurrency !== undefined),
      has_import_errors: Boolean(file?.error),
      next_dagrun_logical_date: maybeIso(nextTick?.logicalDate),
      next_dagrun_data_interval_start: maybeIso(nextTick?.interval.start),
      next_dagrun_data_interval_end: maybeIso(nextTick?.interval.end),
      next_dagrun_run_after: maybeIso(nextTick?.runAfter),
      last_expired: null,
      bundle_version: null,
      allowed_run_types: null,
    };
  });
}

export function paramsOf({ summary }: Version): Record<string, unknown> {
  const properties = Object.entries((summary.params?.properties ?? {}) as Record<string, Record<string, unknown>>);
  return Object.fromEntries(
    properties.map(([name, { default: value = null, description = null, ...schema }]) => [
      name,
      { value, description, schema },
    ]),
  );
}

export function showDetails(
  shown: z.output<typeof DagShape>,
  version: Version,
  activeRuns: number,
): z.output<typeof DagDetails> {
  const { schedule, consumes, timeoutMs, startsPaused, params, runtime } = version.summary;
  return {
    ...shown,
    catchup: schedule.catchup,
    concurrency: shown.max_active_tasks,
    dag_run_timeout: timeoutMs === undefined ? null : `PT${timeoutMs / 1000}S`,
    asset_expression: typeof consumes === "string" ? { all: [consumes] } : (consumes ?? null),
    start_date: maybeIso(schedule.start),
    end_date: maybeIso(schedule.end),
    timezone: schedule.timezone,
    is_paused_upon_creation: startsPaused,
    params: paramsOf(version),
    last_parsed: shown.last_parsed_time,
    active_runs_count: activeRuns,
    latest_dag_version: showVersion(version),
    render_template_as_native_obj: false,
    doc_md: null,
    template_search_path: null,
    default_args: null,
    params_schema: params ?? null,
    runtime,
  };
}

// Marking and clearing task instances.
import * as z from "zod";
import type { RunSelection } from "../../model/commands.js";
import { nameOfInstance } from "../../model/records.js";
import { parseInstant } from "../../schedule/dates.js";
import { invalid } from "../errors.js";
import {
  flag,
  masked,
  nullishDate,
  nullishWords,
  offByDefault,
  onByDefault,
  optionalInteger,
  smallInteger,
  words,
} from "../fields.js";
import { type RunParams, requireDag, requireRun, type TaskParams } from "../lookup.js";
import { type Call, route } from "../route.js";
import { showInstanceList, TaskInstances } from "../shapes/instance.js";

const TASK = "/api/v2/dags/{dag_id}/dagRuns/{dag_run_id}/taskInstances/{task_id}";

const RELATIVES = {
  include_upstream: offByDefault,
  include_downstream: offByDefault,
  include_future: offByDefault,
  include_past: offByDefault,
};

/** The run or, with its past or future, the runs up to or from its date. */
async function runsAround(
  call: Call,
  params: RunParams,
  { include_past: past, include_future: future }: { include_past: boolean; include_future: boolean },
): Promise<RunSelection> {
  const { dagId, runId, logicalDate } = await requireRun(call, params);
  if (!past && !future) return { dagId, runId };
  if (logicalDate === null) throw invalid("A run without a logical date has no past or future to include.");
  return { dagId, from: past ? undefined : logicalDate, to: future ? undefined : logicalDate };
}

const Patch = z.strictObject({
  new_state: z.enum(["success", "failed", "skipped"]).nullish(),
  note: nullishWords,
  ...RELATIVES,
});
const update_mask = z.array(z.enum(["new_state", "note"])).optional();
type PatchQuery = { map_index?: number; update_mask?: z.output<typeof update_mask> };

function patching(name: string, dryRun: boolean) {
  return {
    name,
    summary: dryRun ? "List the task instances that marking would change" : "Mark a task instance or set its note",
    access: "write",
    body: Patch,
    response: TaskInstances,
    async handle(call: Call<TaskParams, PatchQuery, z.output<typeof Patch>>): Promise<z.output<typeof TaskInstances>> {
      const {
        params,
        query,
        body,
        principal,
        platform: { submit, database },
      } = call;
      const task = { taskId: params.task_id, mapIndex: params.map_index ?? query.map_index };
      const runs = await runsAround(call, params, body);
      const { new_state: state, note } = masked(body, query.update_mask);
      if (!state && note === undefined) throw invalid("Give new_state, note or both.");
      call.audit(!dryRun && { mapIndex: task.mapIndex, extra: body });
      const relatives = { upstream: body.include_upstream, downstream: body.include_downstream };
      const marked = state
        ? await submit("markTasks", { ...runs, ...relatives, tasks: [task], state, user: principal.username, dryRun })
        : [];
      if (dryRun || note === undefined) return showInstanceList(database, marked);
      const noted = await submit("noteTask", {
        dagId: params.dag_id,
        runId: params.dag_run_id,
        ...task,
        note: note || null,
      });
      return showInstanceList(database, [
        ...new Map([...marked, ...noted].map((one) => [nameOfInstance(one), one])).values(),
      ]);
    },
  } as const;
}

const Clear = z
  .strictObject({
    dry_run: onByDefault,
    start_date: nullishDate,
    end_date: nullishDate,
    only_failed: onByDefault,
    only_running: offByDefault,
    reset_dag_runs: z.literal(true, "A cleared task always runs again, so reset_dag_runs must be true").optional(),
    task_ids: z
      .array(z.union([words, z.tuple([words, smallInteger])]))
      .min(1)
      .nullish(),
    dag_run_id: nullishWords,
    ...RELATIVES,
    run_on_latest_version: flag.nullish(),
    prevent_running_task: offByDefault,
    note: nullishWords,
  })
  .refine((body) => !(body.only_failed && body.only_running), "With only_running, set only_failed to false")
  .refine((body) => !(body.dag_run_id && (body.start_date || body.end_date)), "Give dag_run_id or dates, not both");

async function runsToClear(call: Call<{ dag_id: string }, unknown, z.output<typeof Clear>>): Promise<RunSelection> {
  const { body, params } = call;
  if (typeof body.dag_run_id === "string") return runsAround(call, { ...params, dag_run_id: body.dag_run_id }, body);
  const { timezone } = (await requireDag(call, params.dag_id)).version.summary.schedule;
  const from = body.start_date && !body.include_past ? parseInstant(body.start_date, timezone, "start") : undefined;
  const to = body.end_date && !body.include_future ? parseInstant(body.end_date, timezone, "end") : undefined;
  if (from !== undefined && to !== undefined && from > to) throw invalid("end_date is before start_date.");
  return { dagId: params.dag_id, from, to };
}

const map_index = optionalInteger;

export const routes = [
  route(`PATCH ${TASK}/dry_run`, {
    ...patching("patch_task_instance_dry_run", true),
    query: { map_index, update_mask },
  }),
  route(`PATCH ${TASK}`, { ...patching("patch_task_instance", false), query: { map_index, update_mask } }),
  route(`PATCH ${TASK}/{map_index}`, {
    ...patching("patch_task_instance_by_map_index", false),
    query: { update_mask },
  }),
  route(`PATCH ${TASK}/{map_index}/dry_run`, {
    ...patching("patch_task_instance_dry_run_by_map_index", true),
    query: { update_mask },
  }),
  route("POST /api/v2/dags/{dag_id}/clearTaskInstances", {
    name: "post_clear_task_instances",
    summary: "Clear task instances. By default a dry run, and only of those that failed",
    access: "write",
    body: Clear,
    response: TaskInstances,
    async handle(call) {
      const {
        body,
        platform: { submit, database },
      } = call;
      const request = {
        ...(await runsToClear(call)),
        tasks: body.task_ids?.map((task) =>
          typeof task === "string" ? { taskId: task } : { taskId: task[0], mapIndex: task[1] },
        ),
        upstream: body.include_upstream,
        downstream: body.include_downstream,
        onlyFailed: body.only_failed,
        onlyRunning: body.only_running,
        originalVersion: body.run_on_latest_version === false,
        refuseRunning: body.prevent_running_task && !body.dry_run,
        note: body.note ?? undefined,
        dryRun: body.dry_run,
      };
      call.audit(!body.dry_run && { runId: request.runId, extra: body });
      return showInstanceList(database, await submit("clear", request));
    },
  }),
];

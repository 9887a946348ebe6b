import { z } from "zod";
import type { RunSelection } from "../../model/commands.js";
import type { TaskSpec } from "../../model/dag.js";
import { Refusal } from "../../model/errors.js";
import { type InstanceRecord, isFinal } from "../../model/records.js";
import { parseInstant } from "../../schedule/dates.js";
import { INSTANCE_ORDER, type InstanceFilter, listInstances, triesOf } from "../../store/views/instances.js";
import { runsByKey } from "../../store/views/runs.js";
import { invalid, notFound } from "../errors.js";
import {
  dateRanges,
  durationRange,
  flag,
  instantOf,
  integerList,
  masked,
  nullishDate,
  nullishWords,
  offByDefault,
  onByDefault,
  optionalDate,
  optionalInteger,
  optionalWords,
  pageFrom,
  paging,
  rangeOf,
  searches,
  searchOf,
  smallInteger,
  text,
  wordList,
  words,
} from "../fields.js";
import { EVERY } from "../guard.js";
import { matches, passes } from "../lists.js";
import { type RunParams, requireDag, requireInstance, requireRun, requireTask, scopeOf } from "../lookup.js";
import { type Call, route } from "../route.js";
import { InstanceStateShape, showInstance, showInstanceList, TaskInstance, TaskInstances } from "../shapes/instance.js";

const TASK = "/api/v2/dags/{dag_id}/dagRuns/{dag_run_id}/taskInstances/{task_id}";
type TaskParams = RunParams & { task_id: string; map_index?: number };

const FILTERS = {
  ...paging(INSTANCE_ORDER),
  ...dateRanges("run_after", "logical_date", "start_date", "end_date"),
  ...durationRange,
  ...searches("task_display_name", "dag_id", "run_id", "pool_name", "queue_name", "operator_name"),
  // Airflow's other two states never occur here.
  state: z.array(z.enum([...InstanceStateShape.options, "no_status", "queued", "restarting"])).optional(),
  pool: wordList,
  queue: wordList,
  operator: wordList,
  task_group_id: optionalWords,
  version_number: integerList,
  try_number: integerList,
  map_index: integerList,
  active_since: optionalDate.describe("Instances of runs that are live, or ended at this time or later."),
};
type Filters = z.output<z.ZodObject<typeof FILTERS>>;

function taskTest(query: Filters): InstanceFilter["task"] {
  const { pool, queue, operator, task_group_id: group } = query;
  const [pools, queues, operators] = (["pool_name", "queue_name", "operator_name"] as const).map((name) =>
    searchOf(query, name),
  );
  if (![pool, queue, operator, group, pools, queues, operators].some((filter) => filter !== undefined))
    return undefined;
  return (task: TaskSpec) =>
    passes(pool, task.pool) &&
    passes(queue, task.queue) &&
    passes(operator, task.operator) &&
    matches(task.pool, pools) &&
    matches(task.queue, queues) &&
    matches(task.operator, operators) &&
    (group === undefined || `${task.group}.`.startsWith(`${group}.`));
}

async function list(
  call: Call<RunParams, Filters>,
  taskId: string | undefined,
): Promise<z.output<typeof TaskInstances>> {
  const {
    query,
    params,
    platform: { database },
  } = call;
  const states = query.state?.map((state) => (state === "no_status" ? "none" : state));
  const filter: InstanceFilter = {
    runs: {
      ...(await scopeOf(call, params, searchOf(query, "dag_id"))),
      activeSince: instantOf(query.active_since),
      runAfter: rangeOf(query, "run_after"),
      logicalDate: rangeOf(query, "logical_date"),
      runIdSearch: searchOf(query, "run_id"),
    },
    taskIds: taskId === undefined ? undefined : [taskId],
    states: states && InstanceStateShape.options.filter((state) => states.includes(state)),
    taskSearch: searchOf(query, "task_display_name"),
    task: taskTest(query),
    mapIndexes: query.map_index,
    tryNumbers: query.try_number,
    versionNumbers: query.version_number,
    startedAt: rangeOf(query, "start_date"),
    endedAt: rangeOf(query, "end_date"),
    duration: rangeOf(query, "duration"),
  };
  const page = pageFrom(query, params.dag_run_id === EVERY ? "id" : "map_index");
  const { items, total } = await listInstances(database, filter, page);
  return showInstanceList(database, items, total);
}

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

async function noteAll({ platform }: Call, instances: InstanceRecord[], note: string): Promise<InstanceRecord[]> {
  const runs = await runsByKey(
    platform.database,
    instances.map(({ runKey }) => runKey),
  );
  for (const { runKey, taskId, mapIndex } of instances) {
    const run = runs.get(runKey);
    if (run) await platform.submit("noteTask", { dagId: run.dagId, runId: run.runId, taskId, mapIndex, note });
  }
  return instances.map((instance) => ({ ...instance, note }));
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
      const keyOf = ({ runKey, taskId, mapIndex }: InstanceRecord): string => `${runKey} ${mapIndex} ${taskId}`;
      return showInstanceList(database, [...new Map([...marked, ...noted].map((one) => [keyOf(one), one])).values()]);
    },
  } as const;
}

type InstanceCall<More = unknown> = Call<TaskParams & More, { map_index?: number }>;
const instanceOf = async (call: InstanceCall): Promise<InstanceRecord> =>
  (await requireInstance(call, call.params, call.params.map_index ?? call.query.map_index ?? -1)).instance;

const tries = async (call: InstanceCall): Promise<InstanceRecord[]> =>
  triesOf(call.platform.database, await instanceOf(call));

const GET = {
  summary: "Get a task instance",
  access: "read",
  response: TaskInstance,
  handle: async (call: InstanceCall) => showInstance(call.platform.database, await instanceOf(call)),
} as const;

const TRIES = {
  summary: "List a task instance's tries",
  access: "read",
  response: TaskInstances,
  handle: async (call: InstanceCall) => showInstanceList(call.platform.database, await tries(call)),
} as const;

const TRY = {
  summary: "Get one try",
  access: "read",
  response: TaskInstance,
  async handle(call: InstanceCall<{ try_number: number }>): Promise<TaskInstance> {
    const found = (await tries(call)).find(({ tryNumber }) => tryNumber === call.params.try_number);
    if (!found) throw notFound(`The task "${call.params.task_id}" has no try ${call.params.try_number}.`);
    return showInstance(call.platform.database, found);
  },
} as const;

const DEPENDENCIES = {
  summary: "Say why a task instance waits",
  access: "read",
  response: z.object({ dependencies: z.array(z.object({ name: text, reason: text })) }),
  async handle(call: InstanceCall) {
    const { state, taskId, mapIndex } = await instanceOf(call);
    const ref = { dagId: call.params.dag_id, runId: call.params.dag_run_id, taskId, mapIndex };
    const reasons = isFinal(state) ? [] : await call.platform.submit("explain", ref);
    return { dependencies: reasons.map((reason) => ({ name: "Waiting", reason })) };
  },
} as const;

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
  route("GET /api/v2/dags/{dag_id}/dagRuns/{dag_run_id}/taskInstances", {
    name: "get_task_instances",
    summary: "List task instances, of every DAG or run if its id is ~",
    access: "read",
    query: { ...FILTERS, task_id: optionalWords },
    response: TaskInstances,
    handle: (call) => list(call, call.query.task_id),
  }),
  route(`GET ${TASK}/listMapped`, {
    name: "get_mapped_task_instances",
    summary: "List the instances of a mapped task",
    access: "read",
    query: FILTERS,
    response: TaskInstances,
    async handle(call) {
      const task = await requireTask(call, (await requireRun(call, call.params)).versionId, call.params.task_id);
      if (!task.axes) throw notFound(`The task "${task.id}" is not mapped.`);
      return list(call, task.id);
    },
  }),
  route(`GET ${TASK}/dependencies`, { ...DEPENDENCIES, name: "get_task_instance_dependencies", query: { map_index } }),
  route(`GET ${TASK}/tries`, { ...TRIES, name: "get_task_instance_tries", query: { map_index } }),
  route(`GET ${TASK}/tries/{try_number}`, { ...TRY, name: "get_task_instance_try_details", query: { map_index } }),
  route(`PATCH ${TASK}/dry_run`, {
    ...patching("patch_task_instance_dry_run", true),
    query: { map_index, update_mask },
  }),
  route(`GET ${TASK}`, { ...GET, name: "get_task_instance" }),
  route(`PATCH ${TASK}`, { ...patching("patch_task_instance", false), query: { map_index, update_mask } }),
  route(`GET ${TASK}/{map_index}`, { ...GET, name: "get_mapped_task_instance" }),
  route(`PATCH ${TASK}/{map_index}`, {
    ...patching("patch_task_instance_by_map_index", false),
    query: { update_mask },
  }),
  route(`GET ${TASK}/{map_index}/dependencies`, {
    ...DEPENDENCIES,
    name: "get_task_instance_dependencies_by_map_index",
  }),
  route(`GET ${TASK}/{map_index}/tries`, { ...TRIES, name: "get_mapped_task_instance_tries" }),
  route(`GET ${TASK}/{map_index}/tries/{try_number}`, { ...TRY, name: "get_mapped_task_instance_try_details" }),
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
      };
      if (body.prevent_running_task && !body.dry_run) {
        const running = (await submit("clear", { ...request, dryRun: true })).find(({ state }) => state === "running");
        if (running) throw new Refusal("conflict", `"${running.taskId}" is running, and prevent_running_task is set.`);
      }
      const cleared = await submit("clear", { ...request, dryRun: body.dry_run });
      call.audit(!body.dry_run && { runId: request.runId, extra: body });
      return showInstanceList(database, body.note && !body.dry_run ? await noteAll(call, cleared, body.note) : cleared);
    },
  }),
];

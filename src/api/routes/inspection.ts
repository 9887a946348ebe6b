// One run or one task, with all that explains it.
import { createReadStream } from "node:fs";
import { Readable } from "node:stream";
import { getMimeType } from "hono/utils/mime";
import * as z from "zod";
import type { Axis, InputSpec, TaskSpec } from "../../model/dag.js";
import { type InstanceRecord, isFinal } from "../../model/records.js";
import { RESULT_KEY, type StoredValue } from "../../model/values.js";
import { may } from "../../services/access/permissions.js";
import type { Session } from "../../store/database.js";
import { countTasks, triesOf } from "../../store/views/instances.js";
import { readCallbacks } from "../../store/views/scheduling.js";
import { type Graph, graphOf } from "../../store/views/versions.js";
import { countValues, readValues } from "../../store/views/xcoms.js";
import { safeFileName } from "../../values/file-name.js";
import { notFound } from "../errors.js";
import {
  flag,
  integer,
  maybeInteger,
  maybeIso,
  maybeText,
  maybeTime,
  offByDefault,
  smallInteger,
  text,
  texts,
  whichTry,
  words,
} from "../fields.js";
import { requireInstance, requireRun, type TaskParams } from "../lookup.js";
import { type Call, route } from "../route.js";
import { Callback, showCallback } from "../shapes/callback.js";
import { showInstance, showInstances, TaskInstance } from "../shapes/instance.js";
import { DagRun, showRun } from "../shapes/run.js";
import { summarizeTasks, TaskSummary } from "../shapes/task-summary.js";
import { valueText } from "../shapes/value.js";

const RUN = "/api/millrace/dags/{dag_id}/runs/{dag_run_id}";
const MAX_SHOWN_CHARACTERS = 64 * 1024;
const MAX_SHOWN_VALUES = 100;

// A report may run its own inline scripts, but in an origin of its own and with no way to load anything.
const SANDBOX =
  "sandbox allow-scripts; default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; " +
  "img-src data: blob:; font-src data:; frame-ancestors 'self'";

const Shown = z.object({ text: text.describe("JSON, unless it was cut."), truncated: flag }).meta({ id: "ShownValue" });
const Input = z.object({
  name: text,
  from_task: maybeText.describe("Null for a literal in the DAG's code."),
  item: maybeInteger.describe("For a mapped task, its place in the list."),
  value: Shown.nullable(),
});

const cut = (json: string, more = false): z.output<typeof Shown> => ({
  text: json.slice(0, MAX_SHOWN_CHARACTERS),
  truncated: more || json.length > MAX_SHOWN_CHARACTERS,
});
const show = async (value: StoredValue | null | undefined): Promise<z.output<typeof Shown> | null> =>
  value ? cut(await valueText(value)) : null;

async function itemsOf(
  session: Session,
  runKey: number,
  axis: Axis,
  graph: Graph,
): Promise<{ length: number; at(index: number): Promise<string | undefined> }> {
  if ("length" in axis) return { length: axis.length, at: async () => undefined };
  if ("combine" in axis) throw new Error("No input comes from a combined list.");
  const results = { runKey, taskId: axis.from, key: RESULT_KEY };
  if (graph.tasks.get(axis.from)?.axes) {
    const at = async (offset: number): Promise<string | undefined> => {
      const [value] = await readValues(session, results, { limit: 1, offset });
      return value && valueText(value);
    };
    return { length: await countValues(session, results), at };
  }
  const [value] = await readValues(session, results, { limit: 1 });
  const list = value ? JSON.parse(await valueText(value)) : [];
  const items = Array.isArray(list) ? list : Object.entries(Object(list));
  return { length: items.length, at: async (index) => JSON.stringify(items[index]) };
}

async function inputOf(
  session: Session,
  instance: InstanceRecord,
  task: TaskSpec,
  graph: Graph,
  input: InputSpec,
): Promise<Omit<z.output<typeof Input>, "name">> {
  const { runKey, mapIndex } = instance;
  if ("axis" in input) {
    const axes = task.axes?.slice(input.axis) ?? [];
    const from_task = axes[0] && "from" in axes[0] ? axes[0].from : null;
    const [own, ...later] = await Promise.all(axes.map((axis) => itemsOf(session, runKey, axis, graph)));
    const stride = later.reduce((product, { length }) => product * length, 1);
    if (mapIndex < 0 || !own?.length || stride === 0) return { from_task, item: null, value: null };
    const item = Math.floor(mapIndex / stride) % own.length;
    const json = await own.at(item);
    return { from_task, item, value: json === undefined ? null : cut(json) };
  }
  const producer = graph.tasks.get(input.task);
  const paired = task.mappedGroup !== undefined && producer?.mappedGroup === task.mappedGroup;
  const where = { runKey, taskId: input.task, key: RESULT_KEY, mapIndex: paired ? mapIndex : undefined };
  const values = await readValues(session, where, { limit: MAX_SHOWN_VALUES + 1, maxCharacters: MAX_SHOWN_CHARACTERS });
  if (paired || !producer?.axes) return { from_task: input.task, item: null, value: await show(values[0]) };
  const list = `[${(await Promise.all(values.map(valueText))).join(",")}]`;
  return { from_task: input.task, item: null, value: cut(list, values.length > MAX_SHOWN_VALUES) };
}

async function findTry(
  call: Call<TaskParams, z.output<z.ZodObject<typeof whichTry>>>,
): Promise<{ instance: InstanceRecord; chosen: InstanceRecord; tries: InstanceRecord[] }> {
  const { map_index, try_number } = call.query;
  const { instance } = await requireInstance(call, call.params, map_index);
  const tries = await triesOf(call.platform.database, instance);
  const chosen = try_number === undefined ? instance : tries.find(({ tryNumber }) => tryNumber === try_number);
  if (!chosen) throw notFound(`The task "${instance.taskId}" has no try ${try_number}.`);
  return { instance, chosen, tries };
}

export const routes = [
  route(`GET ${RUN}`, {
    name: "inspect_run",
    summary: "Get a run with each task's state and times, its params, its callbacks and why it waits",
    access: "read",
    response: z.object({
      run: DagRun,
      conf: Shown,
      params: Shown.nullable(),
      tasks: z.array(TaskSummary),
      waiting: texts,
      callbacks: z.array(Callback),
      can_write: flag,
    }),
    async handle(call) {
      const { database, submit } = call.platform;
      const run = await requireRun(call, call.params);
      return {
        run: await showRun(database, run),
        conf: cut(run.conf),
        params: await show(run.params),
        tasks: summarizeTasks(await countTasks(database, [run.key])),
        waiting: run.endedAt === null ? await submit("explain", { dagId: run.dagId, runId: run.runId }) : [],
        callbacks: (await readCallbacks(database, { runKey: run.key }, MAX_SHOWN_VALUES)).map(showCallback),
        can_write: may(call.principal, "write", run.dagId),
      };
    },
  }),
  route(`GET ${RUN}/tasks/{task_id}`, {
    name: "inspect_task",
    summary: "Get a try with its error, recorded commands and files, and the task's inputs, XComs and why it waits",
    access: "read",
    query: whichTry,
    response: z.object({
      instance: TaskInstance.describe("As of the try that was asked for."),
      tries: z.array(TaskInstance),
      recorded: z.array(z.object({ kind: text, text })),
      files: z.array(z.object({ name: text, bytes: integer, key: text })),
      inputs: z.array(Input),
      result: Shown.nullable(),
      xcoms: z.array(z.object({ key: text, value: Shown.nullable() })),
      waiting: texts,
      wake_at: maybeTime.describe("When it is next retried or checked."),
    }),
    async handle(call) {
      const { database, submit } = call.platform;
      const { instance, chosen, tries } = await findTry(call);
      const { taskId, mapIndex, state } = instance;
      const graph = await graphOf(database, instance.versionId);
      const task = graph.tasks.get(taskId);
      const inputs = [];
      for (const [name, input] of Object.entries(task?.inputs ?? {})) {
        inputs.push({ name, ...(await inputOf(database, instance, task as TaskSpec, graph, input)) });
      }
      const shown = { limit: MAX_SHOWN_VALUES, maxCharacters: MAX_SHOWN_CHARACTERS };
      const pushed = await readValues(database, instance, shown);
      const [result] = await readValues(database, { ...instance, key: RESULT_KEY }, { ...shown, limit: 1 });
      const others = pushed.filter(({ key }) => key !== RESULT_KEY);
      const ref = { dagId: call.params.dag_id, runId: call.params.dag_run_id, taskId, mapIndex };
      return {
        instance: await showInstance(database, chosen),
        tries: await showInstances(database, tries),
        recorded: chosen.details?.recorded ?? [],
        files: chosen.details?.files ?? [],
        inputs,
        result: await show(result),
        xcoms: await Promise.all(others.map(async (value) => ({ key: value.key, value: await show(value) }))),
        waiting: isFinal(state) || state === "running" ? [] : await submit("explain", ref),
        wake_at: maybeIso(instance.wakeAt),
      };
    },
  }),
  route(`GET ${RUN}/tasks/{task_id}/file`, {
    name: "get_task_file",
    summary: "Get a file that a try saved. A page is served in a sandbox",
    access: "read",
    query: { ...whichTry, key: words, download: offByDefault, max_bytes: smallInteger.min(1).optional() },
    media: "application/octet-stream",
    async handle(call) {
      const { key, download, max_bytes = Number.POSITIVE_INFINITY } = call.query;
      const file = (await findTry(call)).chosen.details?.files?.find((saved) => saved.key === key);
      if (!file) throw notFound(`The task "${call.params.task_id}" saved no file with that key.`);
      const content = createReadStream(await call.platform.files.open(file), { end: max_bytes - 1 });
      return call.http.body(Readable.toWeb(content) as ReadableStream, 200, {
        "content-type": getMimeType(file.name.toLowerCase()) ?? "application/octet-stream",
        "content-length": String(Math.min(file.bytes, max_bytes)),
        "content-disposition": `${download ? "attachment" : "inline"}; filename="${safeFileName(file.name)}"`,
        "content-security-policy": SANDBOX,
      });
    },
  }),
];

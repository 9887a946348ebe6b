// Instances are reached through their runs. `cross join` keeps SQLite to the order in which the tables are written.
import { sql } from "kysely";
import type { TaskSpec } from "../../model/dag.js";
import type { InstanceKey, InstanceRecord, InstanceState } from "../../model/records.js";
import type { Database, Session } from "../database.js";
import { instanceOf, tryOf } from "../rows.js";
import type { Tables } from "../schema.js";
import { countEnded, isWholeHour, LIVE_RUNS, runsActiveSince } from "./counts.js";
import {
  activeDuring,
  FLOORED_RUNS,
  FLOORED_TIMES,
  floorOf,
  inStates,
  ofVersions,
  type RunFilter,
  runConditions,
} from "./runs.js";
import {
  all,
  asksOnly,
  type Condition,
  equals,
  found,
  type Listed,
  lowerBound,
  numberOf,
  oneOf,
  orderBy,
  type Page,
  pageOf,
  type Range,
  rowsOf,
  type Search,
  type Sql,
  within,
} from "./sql.js";
import { findTasks } from "./versions.js";

export interface InstanceFilter {
  runs: RunFilter;
  taskIds?: string[];
  states?: InstanceState[];
  taskSearch?: Search;
  /** For what only the DAG's graph knows, such as the pool. */
  task?: (task: TaskSpec) => boolean;
  /** Only approvals: the instances of `task` that wait or were settled, and those with a question of their own. */
  approvals?: { subject?: string };
  mapIndexes?: number[];
  tryNumbers?: number[];
  versionNumbers?: number[];
  startedAt?: Range;
  endedAt?: Range;
  duration?: Range;
}

export const INSTANCE_ORDER = {
  id: "runs.key",
  task_id: "instances.task_id",
  state: "instances.state",
  duration: "(instances.ended_at - instances.started_at)",
  start_date: "instances.started_at",
  end_date: "instances.ended_at",
  map_index: "instances.map_index",
  rendered_map_index: "instances.map_index",
  try_number: "instances.try_number",
  logical_date: "runs.logical_date",
  run_after: "runs.run_after",
  data_interval_start: "runs.interval_start",
  data_interval_end: "runs.interval_end",
};

const INDEXED_STATES: InstanceState[] = ["failed", "awaiting_input"];

/** The list goes as one parameter, since it may be longer than a statement's limit. */
async function ofTasks(database: Database, { runs, task }: InstanceFilter): Promise<Condition> {
  if (!task) return undefined;
  const names = await findTasks(database, runs.dagIds, task);
  const list =
    database.dialect === "sqlite"
      ? sql`select value from json_each(${JSON.stringify(names)})`
      : sql`select unnest(cast(${names} as text[]))`;
  return names.length === 0 ? sql`1 = 0` : sql`instances.version_id || ':' || instances.task_id in (${list})`;
}

async function ofApprovals(database: Database, filter: InstanceFilter): Promise<Condition> {
  const details = database.dialect === "sqlite" ? "instances.details" : "cast(instances.details as json)";
  const { subject } = filter.approvals ?? {};
  const declared = all([await ofTasks(database, filter), inStates("instances.state", ["awaiting_input", "success"])]);
  const asked = all([
    // Quotes within a JSON string are escaped, so no text of a user's can match.
    sql`(instances.state = 'awaiting_input' or instances.details like ${'%"answer":{"by":%'})`,
    subject !== undefined && found(`(${details} -> 'question' ->> 'subject')`, { contains: subject }),
  ]);
  return sql`((${declared}) or (${asked}))`;
}

const timeConditions = ({ startedAt, endedAt }: Pick<InstanceFilter, "startedAt" | "endedAt">): Condition[] => [
  within("instances.started_at", startedAt),
  within("instances.ended_at", endedAt),
  activeDuring(startedAt),
  endedSince(lowerBound(endedAt)),
];

/** Marking by hand is the one thing that ends an instance after its run. */
const endedSince = (time: number | undefined): Condition =>
  time !== undefined &&
  runsActiveSince(time, sql`union all select run_key from instances where marked = 1 and ended_at >= ${time}`);

export async function listInstances(
  database: Database,
  filter: InstanceFilter,
  page: Page<keyof typeof INSTANCE_ORDER>,
): Promise<Listed<InstanceRecord>> {
  const { runs, states, taskIds, taskSearch } = filter;
  const where = all([
    sql`instances.run_key = runs.key`,
    ...runConditions(runs),
    ...timeConditions(filter),
    oneOf("instances.task_id", taskIds),
    inStates("instances.state", states),
    found("instances.task_id", taskSearch),
    await (filter.approvals ? ofApprovals : ofTasks)(database, filter),
    oneOf("instances.map_index", filter.mapIndexes),
    oneOf("instances.try_number", filter.tryNumbers),
    ofVersions("instances.version_id", filter.versionNumbers),
    within(INSTANCE_ORDER.duration, filter.duration),
  ]);
  const byHour = isWholeHour(runs.activeSince) && (runs.activeSince === undefined || !(taskIds || taskSearch));
  const tallied =
    byHour &&
    asksOnly(filter, ["runs", "states", "taskIds", "taskSearch"]) &&
    asksOnly(runs, ["dagIds", "activeSince"]);
  const tally = {
    dagIds: runs.dagIds,
    states,
    subjects: taskIds,
    search: taskSearch,
    since: byHour ? runs.activeSince : undefined,
  };
  const ended = runs.runIds ? undefined : await countEnded(database, "task", tally);

  const source = sql`from runs cross join instances where ${all([where, ended === 0 && LIVE_RUNS])}`;
  const counted = tallied ? LIVE_RUNS : all([activeDuring({ gte: runs.activeSince })]);
  const total =
    (tallied ? (ended ?? 0) : 0) + (await numberOf(database, sql`select count(*) ${source} and ${counted}`));

  const query = await pageQuery(database, { source, where, total, page, indexed: tallied && isIndexed(states) });
  const { items } = await pageOf<Tables["instances"]>(database, query, page, total);
  return { total, items: items.map(instanceOf) };
}

const isIndexed = (states: InstanceState[] | undefined): boolean =>
  states?.length === 1 && INDEXED_STATES.includes(states[0] as InstanceState);

async function pageQuery(
  session: Session,
  list: { source: Sql; where: Sql; total: number; indexed: boolean; page: Page<keyof typeof INSTANCE_ORDER> },
): Promise<Sql> {
  const { source, page } = list;
  const [first] = page.order;
  const orderWith = (key: string): Sql =>
    orderBy(page.order, { ...INSTANCE_ORDER, id: key }, [key, "instances.task_id", "instances.map_index"]);
  if (list.indexed && first?.by === "id") {
    return sql`select instances.* from instances cross join runs where ${list.where} ${orderWith("instances.run_key")}`;
  }
  const floor = await floorOf(session, list, INSTANCE_ORDER, { ...FLOORED_RUNS, ...FLOORED_TIMES });
  const { startedAt, endedAt, ...ofRuns } = floor;
  const narrowed = all([...timeConditions({ startedAt, endedAt }), ...runConditions(ofRuns)]);
  return sql`select instances.* ${source} and ${narrowed} ${orderWith("runs.key")}`;
}

export const isInstance = ({ runKey, taskId, mapIndex }: Partial<InstanceKey>): Sql =>
  all([equals("run_key", runKey), equals("task_id", taskId), equals("map_index", mapIndex)]);

/** A run's instances, by task and index. */
export async function findInstances(
  session: Session,
  key: Partial<InstanceKey> & { runKey: number; state?: InstanceState },
  limit: number,
): Promise<InstanceRecord[]> {
  const where = all([isInstance(key), inStates("state", key.state && [key.state])]);
  const query = sql`select * from instances where ${where} order by task_id, map_index limit ${limit}`;
  return (await rowsOf<Tables["instances"]>(session, query)).map(instanceOf);
}

/** The instance as it was at the end of each try, oldest first. */
export async function triesOf(session: Session, instance: InstanceRecord): Promise<InstanceRecord[]> {
  const query = sql`select * from tries where ${isInstance(instance)} order by try_number`;
  const earlier = (await rowsOf<Tables["tries"]>(session, query)).map((row) => ({
    ...instance,
    ...tryOf(row),
    reason: null,
  }));
  return instance.tryNumber > (earlier.at(-1)?.tryNumber ?? 0) ? [...earlier, instance] : earlier;
}

export interface TaskCount {
  run_key: number;
  version_id: number;
  task_id: string;
  state: InstanceState;
  count: number;
  /** -1 unless the task has expanded. */
  last_index: number;
  try_number: number;
  started_at: number | null;
  ended_at: number | null;
}

/** Each task's instances by state. With `mapped`, only of the tasks that have expanded. */
export function countTasks(
  session: Session,
  runKeys: number[],
  { mapped, taskIds }: { mapped?: boolean; taskIds?: string[] } = {},
): Promise<TaskCount[]> {
  return rowsOf(
    session,
    sql`select run_key, task_id, state, cast(count(*) as integer) as count, max(map_index) as last_index,
        max(version_id) as version_id, max(try_number) as try_number, min(started_at) as started_at, max(ended_at) as ended_at
      from instances where ${all([oneOf("run_key", runKeys), oneOf("task_id", taskIds), mapped && sql`map_index >= 0`])}
      group by run_key, task_id, state`,
  );
}

/** The state of each task that has not expanded. A row per run, as a row per instance takes several times as long. */
export async function statesOfTasks(
  session: Session,
  runKeys: number[],
): Promise<Map<number, [string, InstanceState][]>> {
  const rows = await rowsOf<{ run_key: number; states: string }>(
    session,
    sql`select run_key, string_agg(task_id || ${"\n"} || state, ${"\n"}) as states from instances
      where ${oneOf("run_key", runKeys)} and map_index < 0 group by run_key`,
  );
  const pairs = (words: string[]): [string, InstanceState][] =>
    Array.from({ length: words.length / 2 }, (_, at) => [words[2 * at] as string, words[2 * at + 1] as InstanceState]);
  return new Map(rows.map((row) => [row.run_key, pairs(row.states.split("\n"))]));
}

/** The instances that hold, or wait for, a pool's slots. */
export function countBusyTasks(
  session: Session,
): Promise<Pick<TaskCount, "version_id" | "task_id" | "state" | "count">[]> {
  return rowsOf(
    session,
    sql`select instances.version_id, task_id, instances.state, cast(count(*) as integer) as count
      from runs cross join instances where run_key = runs.key and ${LIVE_RUNS}
      and instances.state in ('scheduled', 'running', 'deferred') group by instances.version_id, task_id, instances.state`,
  );
}

// Only the `value` column is read here, in which secrets are already masked.
import { sql } from "kysely";
import type { InstanceKey } from "../../model/records.js";
import type { StoredValue } from "../../model/values.js";
import type { Session } from "../database.js";
import { countEnded, LIVE_RUNS } from "./counts.js";
import { isInstance } from "./instances.js";
import { joinedRunConditions, type RunFilter } from "./runs.js";
import {
  all,
  asksOnly,
  equals,
  found,
  type Listed,
  numberOf,
  oneOf,
  orderBy,
  type Page,
  pageOf,
  rowsOf,
  type Search,
  type Sql,
} from "./sql.js";

export interface XcomFilter {
  runs: RunFilter;
  taskIds?: string[];
  key?: string;
  mapIndex?: number;
  keySearch?: Search;
  taskSearch?: Search;
}

export interface XcomEntry {
  key: string;
  at: number;
  map_index: number;
  task_id: string;
  dag_id: string;
  run_id: string;
  logical_date: number | null;
  run_after: number;
}

export const XCOM_ORDER = {
  id: "runs.key",
  key: "xcoms.key",
  dag_id: "runs.dag_id",
  run_id: "runs.run_id",
  task_id: "xcoms.task_id",
  map_index: "xcoms.map_index",
  timestamp: "xcoms.at",
  run_after: "runs.run_after",
};

export async function listXcoms(
  session: Session,
  filter: XcomFilter,
  page: Page<keyof typeof XCOM_ORDER>,
): Promise<Listed<XcomEntry>> {
  const source = sql`from runs cross join xcoms where ${all([
    sql`xcoms.run_key = runs.key`,
    ...joinedRunConditions(filter.runs),
    oneOf("xcoms.task_id", filter.taskIds),
    equals("xcoms.key", filter.key),
    equals("xcoms.map_index", filter.mapIndex),
    found("xcoms.key", filter.keySearch),
    found("xcoms.task_id", filter.taskSearch),
  ])}`;
  const total =
    asksOnly(filter, ["runs", "taskIds"]) && asksOnly(filter.runs, ["dagIds"])
      ? (await countEnded(session, "xcom", { dagIds: filter.runs.dagIds, subjects: filter.taskIds })) +
        (await numberOf(session, sql`select count(*) ${source} and ${LIVE_RUNS}`))
      : await numberOf(session, sql`select count(*) ${source}`);
  const order = orderBy(page.order, XCOM_ORDER, ["runs.key", "xcoms.task_id", "xcoms.map_index", "xcoms.key"]);
  const query = sql`select xcoms.key, at, map_index, task_id, dag_id, run_id, logical_date, run_after ${source} ${order}`;
  return pageOf(session, query, page, total);
}

type ShownValue = StoredValue & { key: string; mapIndex: number; at: number };

type ValueKey = Omit<InstanceKey, "mapIndex"> & { mapIndex?: number; key?: string };

const xcomsOf = (where: ValueKey): Sql => sql`from xcoms where ${all([isInstance(where), equals("key", where.key)])}`;

/** A task's XComs, by index and key. JSON that is longer than `maxCharacters` is cut just past that. */
export function readValues(
  session: Session,
  where: ValueKey,
  { limit, offset = 0, maxCharacters = 2 ** 30 }: { limit: number; offset?: number; maxCharacters?: number },
): Promise<ShownValue[]> {
  return rowsOf(
    session,
    sql`select key, map_index as "mapIndex", at, encoding,
        case when encoding = 'json' then substr(value, 1, ${sql.lit(maxCharacters + 1)}) else value end as text
      ${xcomsOf(where)} order by map_index, key limit ${limit} offset ${offset}`,
  );
}

export const countValues = (session: Session, where: ValueKey): Promise<number> =>
  numberOf(session, sql`select count(*) ${xcomsOf(where)}`);

import { sql } from "kysely";
import type { ValueChange } from "../model/changes.js";
import { Refusal } from "../model/errors.js";
import { type InstanceKey, nameOfInstance } from "../model/records.js";
import type { StoredValue } from "../model/values.js";
import type { Cipher } from "./cipher.js";
import type { Session } from "./database.js";
import { prepared, upserter } from "./prepared.js";
import { type NewRow, storedValueOf, valueColumns, valueRow } from "./rows.js";

export interface ValueQuery {
  runKey: number;
  taskId: string;
  key: string;
  /** Every instance's, if absent. */
  mapIndex?: number;
}

const upsertValues = upserter("xcoms", ["run_key", "task_id", "map_index", "key"]);

const ofInstance = (queries: Session["queries"], { runKey, taskId, mapIndex }: InstanceKey) =>
  queries
    .deleteFrom("xcoms")
    .where("run_key", "=", runKey)
    .where("task_id", "=", taskId)
    .where("map_index", "=", mapIndex);
export const deleteValues = prepared(ofInstance);
const deleteValue = prepared((queries, value: InstanceKey & { key: string }) =>
  ofInstance(queries, value).where("key", "=", value.key),
);

export async function writeValues(session: Session, cipher: Cipher, changes: ValueChange[]): Promise<void> {
  // Writes are gathered by what they set, since one statement may not set a row twice.
  const rows = new Map<string, NewRow<"xcoms">>();
  for (const { instance, key, value, at } of changes) {
    if (key !== undefined && value) {
      rows.set(`${nameOfInstance(instance)} ${key}`, valueRow(instance, key, at, valueColumns(value, cipher)));
      continue;
    }
    await upsertValues(session, [...rows.values()]);
    rows.clear();
    await (key === undefined ? deleteValues(session, instance) : deleteValue(session, { ...instance, key }));
  }
  await upsertValues(session, [...rows.values()]);
}

const ofTask = (queries: Session["queries"], { runKey, taskId, key }: ValueQuery) =>
  queries.selectFrom("xcoms").where("run_key", "=", runKey).where("task_id", "=", taskId).where("key", "=", key);
const COLUMNS = ["map_index", "encoding", "value", "sealed"] as const;
const selectAll = prepared((queries, query: ValueQuery) => ofTask(queries, query).select(COLUMNS).orderBy("map_index"));
const selectOne = prepared((queries, query: Required<ValueQuery>) =>
  ofTask(queries, query).where("map_index", "=", query.mapIndex).select(COLUMNS),
);
const selectSize = prepared((queries, query: ValueQuery) =>
  ofTask(queries, query).select(sql<number>`coalesce(sum(octet_length(value)), 0)`.as("bytes")),
);

/** More than this, from all instances of a mapped task together, is not read into memory. */
const MAX_GATHERED_BYTES = 256 * 1024 * 1024;

export function checkGatheredSize(taskId: string, bytes: number): void {
  if (bytes <= MAX_GATHERED_BYTES) return;
  const size = `${Math.round(bytes / 2 ** 20)} MB, and the limit is ${MAX_GATHERED_BYTES / 2 ** 20} MB`;
  throw new Refusal("invalid", `The values of "${taskId}" come to ${size}. Pass large data with saveFile.`);
}

export async function readValues(
  session: Session,
  cipher: Cipher,
  query: ValueQuery,
): Promise<(StoredValue & { mapIndex: number })[]> {
  const { mapIndex } = query;
  const bytes = mapIndex === undefined ? ((await selectSize(session, query))[0]?.bytes ?? 0) : 0;
  checkGatheredSize(query.taskId, bytes);
  const rows = await (mapIndex === undefined ? selectAll(session, query) : selectOne(session, { ...query, mapIndex }));
  return rows.map((row) => Object.assign(storedValueOf(row, cipher) as StoredValue, { mapIndex: row.map_index }));
}

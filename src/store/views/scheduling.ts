// The scheduler's small tables: backfills and callbacks.
import { sql } from "kysely";
import type { BackfillRecord, CallbackRecord } from "../../model/records.js";
import type { Session } from "../database.js";
import { backfillOf } from "../rows.js";
import type { Tables } from "../schema.js";
import { all, equals, type Listed, listRows, oneOf, orderBy, type Page, rowsOf } from "./sql.js";

export const BACKFILL_ORDER = { id: "id", created_at: "id", from_date: "from_date", to_date: "to_date" };

export async function listBackfills(
  session: Session,
  { dagIds, id, active }: { dagIds?: string[]; id?: number; active?: boolean },
  page: Page<keyof typeof BACKFILL_ORDER>,
): Promise<Listed<BackfillRecord>> {
  const where = [
    oneOf("dag_id", dagIds),
    equals("id", id),
    active !== undefined && sql.raw(`completed_at is ${active ? "" : "not "}null`),
  ];
  const order = orderBy(page.order, BACKFILL_ORDER, ["id"]);
  const list = await listRows<Tables["backfills"]>(session, { columns: "*", from: "backfills", where, order }, page);
  return { total: list.total, items: list.items.map(backfillOf) };
}

/** Latest first. */
export async function readCallbacks(
  session: Session,
  filter: { id?: number; runKey?: number; state?: CallbackRecord["state"]; dagIds?: string[] },
  limit: number,
): Promise<CallbackRecord[]> {
  const { id, runKey, state, dagIds } = filter;
  const where = all([equals("id", id), equals("run_key", runKey), equals("state", state), oneOf("dag_id", dagIds)]);
  const query = sql`select record from callbacks where ${where} order by id + 0 desc limit ${limit}`;
  return (await rowsOf<{ record: string }>(session, query)).map(({ record }) => JSON.parse(record));
}

/** Marks that move when something changes that the scheduler's commits do not tell of. */
export async function readMarks(session: Session): Promise<{ files: string; audit: number | null }> {
  const [row] = await rowsOf<{ files: string; audit: number | null }>(
    session,
    sql`select (select count(*) || ' ' || coalesce(max(parsed_at), 0) from dag_files) as files,
      (select max(id) from audit) as audit`,
  );
  return row ?? { files: "", audit: null };
}

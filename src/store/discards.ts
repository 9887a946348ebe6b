// Logs and files cannot be deleted in a transaction. So one that deletes their owner lists them here, until they are gone.
import type { Session } from "./database.js";
import { inChunks } from "./prepared.js";
import type { Tables } from "./schema.js";

export type Discard = Tables["discards"];

const PAGE = 500;

export async function discard({ queries }: Session, kind: Discard["kind"], ids: number[]): Promise<void> {
  for (const chunk of inChunks(ids)) {
    const insert = queries.insertInto("discards").values(chunk.map((id) => ({ kind, id })));
    await insert.onConflict((conflict) => conflict.doNothing()).execute();
  }
}

export function someDiscards({ queries }: Session, kind: Discard["kind"]): Promise<number[]> {
  const query = queries.selectFrom("discards").select("id").where("kind", "=", kind).limit(PAGE);
  return query.execute().then((rows) => rows.map(({ id }) => id));
}

export async function forgetDiscards({ queries }: Session, kind: Discard["kind"], ids: number[]): Promise<void> {
  await queries.deleteFrom("discards").where("kind", "=", kind).where("id", "in", ids).execute();
}

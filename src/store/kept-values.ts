import type { StoredValue } from "../model/values.js";
import type { Cipher } from "./cipher.js";
import type { Session } from "./database.js";
import { upserter } from "./prepared.js";
import { storedValueOf, valueColumns } from "./rows.js";

export interface Shelf {
  scope: string;
  /** The run that it is deleted with. */
  runKey: number | null;
}

export const shelfOfDag = (dagId: string): Shelf => ({ scope: `dag ${dagId}`, runKey: null });

const upsert = upserter("kept_values", ["scope", "key"]);

export async function readKept(
  { queries }: Session,
  cipher: Cipher,
  { scope }: Shelf,
  key: string,
): Promise<StoredValue[]> {
  const ofScope = queries.selectFrom("kept_values").selectAll().where("scope", "=", scope);
  const rows = await ofScope.where("key", "=", key).execute();
  const fresh = rows.filter(({ expires_at }) => expires_at === null || expires_at > Date.now());
  return fresh.map((row) => storedValueOf(row, cipher) as StoredValue);
}

export function writeKept(
  session: Session,
  cipher: Cipher,
  { scope, runKey }: Shelf,
  { key, value, expiresAt }: { key: string; value: StoredValue; expiresAt?: number },
): Promise<void> {
  const row = { scope, key, run_key: runKey, expires_at: expiresAt ?? null, ...valueColumns(value, cipher) };
  return upsert(session, [row]);
}

export async function deleteKept({ queries }: Session, { scope }: Shelf, key?: string): Promise<void> {
  const ofScope = queries.deleteFrom("kept_values").where("scope", "=", scope);
  await (key === undefined ? ofScope : ofScope.where("key", "=", key)).execute();
}

import { Refusal } from "../model/errors.js";
import type { Session } from "./database.js";

/** A runtime's `Bundle`. */
interface StoredBundle {
  hash: string;
  sources: Record<string, Uint8Array>;
  artifacts: Record<string, Uint8Array>;
}

const ROWS_PER_INSERT = 500;

/** Call it in a transaction, so that a bundle is there whole or not at all. One that is already there is kept. */
export async function saveBundle({ queries }: Session, { hash, sources, artifacts }: StoredBundle): Promise<void> {
  if (await queries.selectFrom("bundle_files").select("path").where("bundle", "=", hash).limit(1).executeTakeFirst()) {
    return;
  }
  const rows = [
    ...Object.entries(sources).map(([path, content]) => ({ bundle: hash, kind: "source" as const, path, content })),
    ...Object.entries(artifacts).map(([path, content]) => ({ bundle: hash, kind: "artifact" as const, path, content })),
  ];
  for (let start = 0; start < rows.length; start += ROWS_PER_INSERT) {
    await queries
      .insertInto("bundle_files")
      .values(rows.slice(start, start + ROWS_PER_INSERT))
      .onConflict((conflict) => conflict.doNothing())
      .execute();
  }
}

export async function loadBundle({ queries }: Session, hash: string): Promise<StoredBundle> {
  const rows = await queries.selectFrom("bundle_files").selectAll().where("bundle", "=", hash).execute();
  if (rows.length === 0) {
    throw new Refusal("not_found", `The code of this version (${hash.slice(0, 12)}) is not in the database.`);
  }
  const filesOf = (kind: string): Record<string, Uint8Array> =>
    Object.fromEntries(rows.filter((row) => row.kind === kind).map((row) => [row.path, row.content]));
  return { hash, sources: filesOf("source"), artifacts: filesOf("artifact") };
}

// What SQLite and DuckDB share: a database is a file, and others may hold its lock.
import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { setTimeout } from "node:timers/promises";
import type { Connection } from "../../../model/values.js";
import { refuse } from "../../refuse.js";

export const IN_MEMORY = ":memory:";
const MAX_PAUSE_MS = 100;
const NOTICE_AFTER_MS = 2000;

/** Airflow keeps the path in the host. A URI puts it in the schema, or spreads it over both. */
export function fileOf({ type, host = "", schema = "" }: Connection): string {
  const path = host && schema ? join(host, schema) : host || schema;
  if (!path)
    refuse(`The ${type} connection names no file. Give its path as the host, or as in ${type}:////data/file.db.`);
  if (path === IN_MEMORY) return path;
  if (!existsSync(dirname(path))) refuse(`The folder of the database file ${resolve(path)} does not exist.`);
  return resolve(path);
}

/** Tries again for as long as the file is locked, or until the task is stopped. */
export async function whenUnlocked<T>(
  { file, signal, isLocked }: { file: string; signal: AbortSignal; isLocked: (error: Error) => boolean },
  attempt: () => T | Promise<T>,
): Promise<T> {
  let noticeAt = Date.now() + NOTICE_AFTER_MS;
  for (let pause = 2; ; pause = Math.min(pause * 2, MAX_PAUSE_MS)) {
    try {
      return await attempt();
    } catch (error) {
      if (!isLocked(error as Error)) throw error;
    }
    if (Date.now() > noticeAt) {
      console.log(`Waiting for ${file}, which another task or program has locked.`);
      noticeAt = Number.POSITIVE_INFINITY;
    }
    await setTimeout(pause * (0.5 + Math.random()), undefined, { signal });
  }
}

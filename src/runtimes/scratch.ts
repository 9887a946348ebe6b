import { randomUUID } from "node:crypto";
import { readdir, rm, stat } from "node:fs/promises";
import { join } from "node:path";

/** Other processes may share the cache, so only what has lain untouched this long is taken to be abandoned. */
const ABANDONED_AFTER_MS = 2 * 24 * 60 * 60 * 1000;

/** A path for one process's scratch files. It does not exist yet. */
export function newScratchFolder(cacheFolder: string): string {
  return join(cacheFolder, "scratch", randomUUID());
}

export function removeScratch(folder: string): Promise<void> {
  return rm(folder, { recursive: true, force: true }).catch((error: Error) => process.emitWarning(error));
}

/** Removes what a server that was killed left behind. */
export async function removeAbandonedScratch(cacheFolder: string): Promise<void> {
  const parent = join(cacheFolder, "scratch");
  for (const name of await readdir(parent).catch(() => [])) {
    const found = await stat(join(parent, name)).catch(() => undefined);
    if (found && Date.now() - found.mtimeMs > ABANDONED_AFTER_MS) await removeScratch(join(parent, name));
  }
}

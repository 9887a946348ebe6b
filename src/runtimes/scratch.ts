import { randomUUID } from "node:crypto";
import { rm } from "node:fs/promises";
import { join } from "node:path";

/** A path for one process's scratch files. It does not exist yet. */
export function newScratchFolder(cacheFolder: string): string {
  return join(cacheFolder, "scratch", randomUUID());
}

export function removeScratch(folder: string): Promise<void> {
  return rm(folder, { recursive: true, force: true }).catch((error: Error) => process.emitWarning(error));
}

import { randomUUID } from "node:crypto";
import { closeSync, fsyncSync, mkdirSync, openSync, renameSync, rmSync } from "node:fs";
import { dirname } from "node:path";

/** Readers see the old file or the new one, never a part, however many tasks write at once. */
export function replaceFile(path: string, write: (scratch: string) => void): void {
  mkdirSync(dirname(path), { recursive: true });
  const scratch = `${path}.${randomUUID()}.tmp`;
  try {
    write(scratch);
    const descriptor = openSync(scratch, "r+");
    fsyncSync(descriptor);
    closeSync(descriptor);
    renameSync(scratch, path);
  } finally {
    rmSync(scratch, { force: true });
  }
}

import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** Gives `work` a path in a private folder, which is removed afterwards. */
export async function withScratchFile<T>(work: (path: string) => Promise<T>): Promise<T> {
  const folder = await mkdtemp(join(tmpdir(), "millrace-"));
  try {
    return await work(join(folder, "scratch"));
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

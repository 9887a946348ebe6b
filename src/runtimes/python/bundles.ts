import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { DagSpec } from "../../model/dag.js";
import type { Bundle, RuntimeOptions } from "../runtime.js";

const DAY_MS = 86_400_000;

/** The DAGs count too, since a variable may shape them. What files often take from the clock counts little or not. */
export function bundleOf(sources: Bundle["sources"], dags: DagSpec[]): Bundle {
  const hash = createHash("sha256");
  for (const { params = {}, schedule, ...rest } of dags) {
    hash.update(JSON.stringify([rest, { ...schedule, start: Math.floor((schedule.start ?? 0) / DAY_MS) }]));
    hash.update(JSON.stringify(params, (key, value) => (key === "default" ? undefined : value)));
  }
  for (const [path, content] of Object.entries(sources)) hash.update(`${path}\0${content.length}\0`).update(content);
  return { hash: hash.digest("hex"), sources, artifacts: {} };
}

/** A folder with a version's files. It appears whole or not at all, so several processes may share the cache. */
export async function unpack(hash: string, { cacheFolder, loadBundle }: RuntimeOptions): Promise<string> {
  const folder = join(cacheFolder, "python", "bundles", hash);
  if (existsSync(folder)) return folder;
  const { sources } = await loadBundle(hash);
  await mkdir(dirname(folder), { recursive: true });
  const draft = await mkdtemp(`${folder}.`);
  try {
    for (const [path, content] of Object.entries(sources)) {
      await mkdir(dirname(join(draft, path)), { recursive: true });
      await writeFile(join(draft, path), content);
    }
    await rename(draft, folder);
  } catch (error) {
    await rm(draft, { recursive: true, force: true });
    if (!existsSync(folder)) throw error;
  }
  return folder;
}

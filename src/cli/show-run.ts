// `standalone --trigger`: runs one DAG as soon as it is loaded, and shows how it goes.
import type { Engine } from "../engine/engine.js";
import { type Platform, publicUrl } from "../engine/platform.js";
import type { Changes } from "../model/changes.js";
import type { RunRecord, VersionRecord } from "../model/records.js";
import { readVersions } from "../store/history.js";
import { readDags } from "../store/views/dags.js";
import { Follower } from "./terminal/follow.js";
import type { Screen } from "./terminal/screen.js";

/** A version from before this start may have been edited since, which is only known once every file is looked at. */
async function loaded(platform: Platform, engine: Engine, dagId: string): Promise<void> {
  let off = (): void => {};
  const registered = new Promise<void>((resolve) => {
    off = platform.onChange(({ versions }) => versions.some((version) => version.dagId === dagId) && resolve());
  });
  const [stored] = await readDags(platform.database, dagId);
  if (!stored || stored.version.createdAt < performance.timeOrigin) await Promise.race([registered, engine.ready]);
  off();
}

export async function showRun(platform: Platform, engine: Engine, screen: Screen, dagId: string): Promise<void> {
  await loaded(platform, engine, dagId);
  const commits: Changes[] = [];
  let wake = (): void => {};
  const off = platform.onChange((changes) => {
    commits.push(changes);
    wake();
  });
  try {
    const { key, runId, versionId } = await platform.submit("trigger", { dagId, triggeredBy: "cli" });
    const [{ spec }] = (await readVersions(platform.database, [versionId])) as [VersionRecord];
    screen.print(`Running ${dagId}: ${publicUrl(platform.settings)}/dags/${dagId}/runs/${encodeURIComponent(runId)}\n`);
    const follower = new Follower(screen, spec);
    let ended: RunRecord | undefined;
    while (!ended) {
      if (commits.length === 0) await new Promise<void>((resolve) => (wake = resolve));
      for (const changes of commits.splice(0)) {
        follower.see(changes, key);
        ended ??= [...changes.runs].find((run) => run.key === key && run.endedAt !== null);
      }
    }
    follower.printResults();
    follower.progress.end(dagId, ended.state, ended.error?.message);
    screen.print(`Millrace stays up at ${publicUrl(platform.settings)}. Ctrl-C stops it.`);
  } finally {
    off();
  }
}

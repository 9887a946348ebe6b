// Tells browsers what to read again. However much happens, each gets at most a few small messages a second.
import { hostname } from "node:os";
import { z } from "zod";
import type { Platform } from "../../engine/platform.js";
import type { Principal } from "../../model/access.js";
import type { Changes } from "../../model/changes.js";
import { may } from "../../services/access/permissions.js";
import { readLease } from "../../store/lease.js";
import { runsByKey } from "../../store/views/runs.js";
import { readMarks } from "../../store/views/scheduling.js";
import { flag, text, texts } from "../fields.js";
import { route } from "../route.js";
import { RunStateShape } from "../shapes/run.js";
import { streamed } from "../streams.js";

const BEAT_MS = 250;
const BEATS_PER_LOOK = 4;
const KEEP_ALIVE_MS = 10_000;
const MAX_RUNS = 200;

const Topic = z.enum(["assets", "backfills", "callbacks", "pools", "import_errors", "audit"]);
const Change = z
  .object({
    dags: texts.describe("DAGs that were added, removed, paused, rescheduled or edited."),
    runs: z
      .array(z.object({ dag_id: text, dag_run_id: text, state: RunStateShape }))
      .describe("Runs that changed, or whose tasks did."),
    topics: z.array(Topic).describe("`audit` follows any change that a person makes, such as to a variable or user."),
    everything: flag.describe("More changed than is listed, so read all again."),
  })
  .meta({ id: "Change" });
type Change = z.output<typeof Change>;

/** Gathering is on the scheduler's path, so it only fills sets. */
class Pending {
  readonly dags = new Set<string>();
  readonly runKeys = new Set<number>();
  /** With the DAG that it concerns, if any. */
  readonly topics = new Map<z.output<typeof Topic>, Set<string | undefined>>();
  everything = false;

  touch(topic: z.output<typeof Topic>, dagId?: string): void {
    this.topics.set(topic, (this.topics.get(topic) ?? new Set()).add(dagId));
  }

  add(changes: Changes): void {
    if (this.runKeys.size <= MAX_RUNS) {
      for (const { key } of changes.runs) this.runKeys.add(key);
      for (const { runKey } of changes.instances) this.runKeys.add(runKey);
      for (const { instance } of changes.values) this.runKeys.add(instance.runKey);
    }
    for (const { id } of changes.dags) this.dags.add(id);
    for (const id of changes.removedDags) this.dags.add(id);
    for (const { dagId } of changes.backfills) this.touch("backfills", dagId);
    for (const { dagId } of changes.callbacks) this.touch("callbacks", dagId);
    for (const { dagId } of changes.deliveries) this.touch("assets", dagId);
    for (const { source } of changes.assetEvents) this.touch("assets", source?.dagId);
    if (changes.pools.size > 0 || changes.removedPools.length > 0) this.touch("pools");
    if (changes.removedRuns.length > 0 || this.runKeys.size > MAX_RUNS) this.everything = true;
  }

  async seenBy(principal: Principal, { database }: Platform): Promise<Change | undefined> {
    const readable = (dagId: string | undefined): boolean => may(principal, "read", dagId);
    const runs = await runsByKey(database, [...this.runKeys].slice(0, MAX_RUNS));
    const change = {
      dags: [...this.dags].filter(readable),
      runs: [...runs.values()]
        .filter(({ dagId }) => readable(dagId))
        .map((run) => ({ dag_id: run.dagId, dag_run_id: run.runId, state: run.state })),
      topics: [...this.topics].flatMap(([topic, dagIds]) => ([...dagIds].some(readable) ? topic : [])),
      everything: this.everything,
    };
    return change.everything || change.dags.length + change.runs.length + change.topics.length > 0 ? change : undefined;
  }
}

/** Looks for what no commit in this process tells of. */
function watcher({ database }: Platform): (pending: Pending) => Promise<void> {
  let last: { files: string; audit: number | null; beat: number } | undefined;
  return async (pending) => {
    const { beat, pid, host } = await readLease(database);
    const marks = { ...(await readMarks(database)), beat };
    if (last && marks.files !== last.files) pending.touch("import_errors");
    if (last && marks.audit !== last.audit) pending.touch("audit");
    if (last && beat !== last.beat && (pid !== process.pid || host !== hostname())) pending.everything = true;
    last = marks;
  };
}

const message = (event: string, data: object): string => `event: ${event}\ndata: ${JSON.stringify(data)}\n\n`;

export const routes = [
  route("GET /api/millrace/events", {
    name: "stream_events",
    summary: "Server-sent events: `ready` once, `change` with this data, and `ping` after 10 quiet seconds",
    access: "read",
    media: "text/event-stream",
    response: Change,
    async handle(call) {
      const { platform } = call;
      return streamed(call, { "content-type": "text/event-stream" }, async function* (pause) {
        let pending = new Pending();
        const stop = platform.onChange((changes) => pending.add(changes));
        try {
          const look = watcher(platform);
          await look(pending);
          yield `retry: 1000\n${message("ready", {})}`;
          for (let beat = 1, sentAt = Date.now(); await pause(BEAT_MS); beat++) {
            const principal = await call.recheck();
            if (!principal) return;
            if (beat % BEATS_PER_LOOK === 0) await look(pending);
            const gathered = pending;
            pending = new Pending();
            const change = await gathered.seenBy(principal, platform);
            if (!change && Date.now() - sentAt < KEEP_ALIVE_MS) continue;
            sentAt = Date.now();
            yield change ? message("change", change) : message("ping", {});
          }
        } finally {
          stop();
        }
      });
    },
  }),
];

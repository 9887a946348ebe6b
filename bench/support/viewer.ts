// What an open browser tab asks of the server: it follows the live events, and reads a DAG's grid again as they come.
import { setTimeout as sleep } from "node:timers/promises";
import { createClient, type ResultOf } from "../../src/api/client.js";
import { serve } from "../../src/api/server.js";
import type { Platform } from "../../src/engine/platform.js";
import { issueToken } from "../../src/services/access/tokens.js";
import { ensureAdmin } from "../../src/services/access/users.js";

/** As in ui/src/app/live.ts. */
const REST_MS = 300;

/** Adds the time of each read to `readsMs`. Answers a function that closes the tab, and rejects if a request failed. */
export async function viewGrid(platform: Platform, dagId: string, readsMs: number[]): Promise<() => Promise<void>> {
  const server = await serve(platform);
  await ensureAdmin(platform);
  const { token } = await issueToken(platform.database, { username: "admin", kind: "api" });
  const client = createClient({ baseUrl: server.url, token });
  const closing = new AbortController();
  const events = await client.send("GET /api/millrace/events", { signal: closing.signal });
  let stale = true;

  async function follow(): Promise<void> {
    let unread = "";
    for await (const text of events.body?.pipeThrough(new TextDecoderStream()) ?? []) {
      const messages = (unread + text).split("\n\n");
      unread = messages.pop() ?? "";
      for (const message of messages.filter((one) => one.startsWith("event: change"))) {
        const change: ResultOf<"GET /api/millrace/events"> = JSON.parse(message.slice(message.indexOf("{")));
        const dagIds = [...change.dags, ...change.runs.map((run) => run.dag_id)];
        stale ||= change.everything || change.topics.length > 0 || dagIds.includes(dagId);
      }
    }
    throw new Error("The live events ended");
  }

  async function refresh(): Promise<void> {
    while (!closing.signal.aborted) {
      const began = performance.now();
      if (stale) {
        stale = false;
        const grid = await client.send("GET /api/millrace/dags/{dag_id}/grid", { params: { dag_id: dagId } });
        await grid.arrayBuffer();
        readsMs.push(performance.now() - began);
      }
      await sleep(Math.max(REST_MS, performance.now() - began), null, { signal: closing.signal });
    }
  }

  const outcomes = Promise.allSettled([follow(), refresh()]);
  return async () => {
    closing.abort();
    const ends = await outcomes;
    await server.close();
    for (const end of ends) if (end.status === "rejected" && end.reason.name !== "AbortError") throw end.reason;
  };
}

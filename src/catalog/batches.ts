import { setTimeout as sleep } from "node:timers/promises";
import type { Database, Session } from "../store/database.js";

const SPACING_MS = 100;

export type Write = (session: Session) => Promise<void>;

/** A lone write is committed at once. Those that follow closely share a commit, so 1,000 files do not cost 1,000 syncs. */
export function batchedWriter(database: Database): (write: Write) => Promise<void> {
  let batch: { writes: Write[]; committed: Promise<void> } | undefined;
  let nextAt = 0;

  async function commit(writes: Write[]): Promise<void> {
    await sleep(Math.max(0, nextAt - performance.now()));
    batch = undefined;
    nextAt = performance.now() + SPACING_MS;
    await database.transaction(async (session) => {
      for (const write of writes) await write(session);
    });
  }

  return (write) => {
    const writes = batch?.writes ?? [];
    writes.push(write);
    batch ??= { writes, committed: commit(writes) };
    return batch.committed;
  };
}

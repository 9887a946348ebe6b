import type { EarlierRuns } from "../kernel/backfills.js";
import type { Changes, Snapshot, StoredRun } from "../model/changes.js";
import type { RunSelection } from "../model/commands.js";
import type { RunRecord, VersionRecord } from "../model/records.js";
import type { Cipher } from "../store/cipher.js";
import { writeChanges } from "../store/commit.js";
import type { Database } from "../store/database.js";
import * as history from "../store/history.js";
import { assertLease } from "../store/lease.js";
import { keepingTallies } from "../store/tallies.js";

/** The store as the holder of the lease uses it. */
export interface Ledger {
  snapshot(): Promise<Snapshot>;
  commit(changes: Changes): Promise<void>;
  runs(keys: number[]): Promise<StoredRun[]>;
  versions(ids: number[]): Promise<VersionRecord[]>;
  runKeys(selection: RunSelection): Promise<number[]>;
  previousKey(run: RunRecord): Promise<number | undefined>;
  runsBetween(dagId: string, from: number, to: number): Promise<EarlierRuns>;
  endedKeys(before: number): Promise<number[]>;
}

export function ledgerOf(database: Database, cipher: Cipher, epoch: number): Ledger {
  return {
    snapshot: () => history.readSnapshot(database, cipher),
    commit: (changes) =>
      database.transaction(async (session) => {
        await assertLease(session, epoch);
        await keepingTallies(session, changes, () => writeChanges(session, cipher, changes));
      }),
    runs: (keys) => history.readRuns(database, cipher, keys),
    versions: (ids) => history.readVersions(database, ids),
    runKeys: (selection) => history.findRunKeys(database, selection),
    previousKey: (run) => history.findPreviousKey(database, run),
    runsBetween: (dagId, from, to) => history.readRunsBetween(database, { dagId, from, to }),
    endedKeys: (before) => history.findEndedKeys(database, before),
  };
}

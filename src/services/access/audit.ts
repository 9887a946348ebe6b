import type { AuditEntry } from "../../model/access.js";
import { insertAudit } from "../../store/audit.js";
import type { Database } from "../../store/database.js";

export type Audit = (entry: Omit<AuditEntry, "at">) => Promise<void>;

/** Resolves once the entry is durable. Entries of one turn of the event loop share a commit. */
export function auditLog(database: Database): Audit {
  let batch: { entries: AuditEntry[]; written: Promise<void> } | undefined;

  async function write(entries: AuditEntry[]): Promise<void> {
    await new Promise(setImmediate);
    batch = undefined;
    await database.transaction((session) => insertAudit(session, entries));
  }

  return (entry) => {
    const entries = batch?.entries ?? [];
    batch ??= { entries, written: write(entries) };
    entries.push({ ...entry, at: Date.now() });
    return batch.written;
  };
}

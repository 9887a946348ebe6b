import type { Session } from "./database.js";
import { prepared } from "./prepared.js";
import type { Row } from "./rows.js";

export type LeaseRow = Row<"lease">;

/** Another scheduler has taken over, so this one's write is refused. */
export class LeaseLost extends Error {
  constructor() {
    super("Another process has taken over the scheduler's lease.");
  }
}

const selectLease = prepared((queries) => queries.selectFrom("lease").selectAll());
const selectEpoch = prepared((queries) => queries.selectFrom("lease").select("epoch"));

export async function readLease(session: Session): Promise<LeaseRow> {
  return (await selectLease(session, {}))[0] as LeaseRow;
}

/** Takes the lease if it is still as it was `seen`, and answers the new epoch. */
export async function claimLease(
  { queries }: Session,
  seen: LeaseRow,
  holder: { host: string; pid: number },
): Promise<number | undefined> {
  const claimed = await queries
    .updateTable("lease")
    .set({ ...holder, epoch: seen.epoch + 1, beat: 0, beat_at: Date.now() })
    .where("epoch", "=", seen.epoch)
    .where("beat", "=", seen.beat)
    .returning("epoch")
    .executeTakeFirst();
  return claimed?.epoch;
}

const beat = prepared((queries, { epoch, now }: { epoch: number; now: number }) =>
  queries
    .updateTable("lease")
    .set((row) => ({ beat: row("beat", "+", 1), beat_at: now }))
    .where("epoch", "=", epoch)
    .returning("epoch"),
);

export async function renewLease(session: Session, epoch: number): Promise<void> {
  if ((await beat(session, { epoch, now: Date.now() })).length === 0) throw new LeaseLost();
}

export async function releaseLease({ queries }: Session, epoch: number): Promise<void> {
  await queries.updateTable("lease").set({ host: null, pid: null }).where("epoch", "=", epoch).execute();
}

/** Every transaction of the scheduler begins with this. */
export async function assertLease(session: Session, epoch: number): Promise<void> {
  if ((await selectEpoch(session, {}))[0]?.epoch !== epoch) throw new LeaseLost();
}

// Commands from other processes, as durable rows. The reply is written in the transaction that applies the command.
import type { Session } from "./database.js";
import { prepared } from "./prepared.js";

const UNCLAIMED_REPLY_MS = 3_600_000;

export async function postCommand({ queries }: Session, name: string, input: string): Promise<number> {
  const row = { name, input, created_at: Date.now() };
  return (await queries.insertInto("commands").values(row).returning("id").executeTakeFirstOrThrow()).id;
}

const selectPending = prepared((queries) =>
  queries.selectFrom("commands").select(["id", "name", "input"]).where("reply", "is", null).orderBy("id"),
);

export function pendingCommands(session: Session): Promise<{ id: number; name: string; input: string }[]> {
  return selectPending(session, {});
}

export const writeReply = prepared((queries, { id, reply }: { id: number; reply: string }) =>
  queries.updateTable("commands").set({ reply }).where("id", "=", id),
);

const selectReply = prepared((queries, { id }: { id: number }) =>
  queries.selectFrom("commands").select("reply").where("id", "=", id),
);

/** The reply, if there is one yet. Taking it deletes the command, and any whose sender never came back. */
export async function takeReply(session: Session, id: number): Promise<string | undefined> {
  const reply = (await selectReply(session, { id }))[0]?.reply ?? undefined;
  if (reply === undefined) return undefined;
  await session.queries
    .deleteFrom("commands")
    .where("reply", "is not", null)
    .where((row) => row.or([row("id", "=", id), row("created_at", "<", Date.now() - UNCLAIMED_REPLY_MS)]))
    .execute();
  return reply;
}

/** Takes back a command that has not been applied, and answers whether that worked. */
export async function withdrawCommand({ queries }: Session, id: number): Promise<boolean> {
  const query = queries.deleteFrom("commands").where("id", "=", id).where("reply", "is", null).returning("id");
  return (await query.execute()).length > 0;
}

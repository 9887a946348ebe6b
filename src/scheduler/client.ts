// How a process that is not the scheduler gets a command applied.
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { Submit } from "../model/commands.js";
import { Refusal } from "../model/errors.js";
import type { Database } from "../store/database.js";
import { postCommand, takeReply, withdrawCommand } from "../store/inbox.js";
import type { Hints } from "./hints.js";
import { leaseBidder } from "./lease.js";
import { resultOf } from "./reply.js";
import type { Scheduler } from "./scheduler.js";

const PATIENCE_MS = 60_000;
const MAX_POLL_MS = 50;

/** Gives a scheduler that applies commands and starts nothing. */
type StandIn = (epoch: number) => Promise<Scheduler>;

async function emptyInbox(scheduler: Scheduler): Promise<void> {
  try {
    const failed = once(scheduler, "trouble").then(([error]) => Promise.reject(error));
    await Promise.race([once(scheduler, "rest"), once(scheduler, "deposed"), failed]);
  } finally {
    await scheduler.stop();
  }
}

/** Leaves the command in the inbox. If no scheduler is there to take it, holds the lease for as long as that takes. */
export function submitThroughInbox(database: Database, hints: Hints, standIn: StandIn): Submit {
  async function awaitReply(id: number): Promise<string> {
    const bid = leaseBidder(database);
    const deadline = performance.now() + PATIENCE_MS;
    for (let pause = 1; ; pause = Math.min(pause * 1.5, MAX_POLL_MS)) {
      const lease = await bid();
      if ("epoch" in lease) await emptyInbox(await standIn(lease.epoch));
      const reply = await takeReply(database, id);
      if (reply !== undefined) return reply;
      if (performance.now() > deadline) throw new Refusal("conflict", "The scheduler did not answer. See its log.");
      await sleep(pause);
    }
  }

  return async (name, input) => {
    const id = await postCommand(database, name, JSON.stringify(input));
    let reply: string | undefined;
    try {
      hints.send();
      reply = await awaitReply(id);
    } catch (error) {
      // A command that is reported as failed must not be applied later.
      if (await withdrawCommand(database, id)) throw error;
      reply = await takeReply(database, id);
    }
    return resultOf(JSON.parse(reply ?? "null")) as never;
  };
}

// The scheduler's side of attempts on other machines: collects their outcomes, and ends those whose worker is silent.
import { lost } from "../kernel/attempts.js";
import { formatDuration } from "../model/duration.js";
import { Refusal } from "../model/errors.js";
import type { Hints } from "../scheduler/hints.js";
import { endedAttempts, type OpenAttempt, openAttempts, revokeAttempt } from "../store/attempts.js";
import { coalesced, repeat, sparingly } from "../timing.js";
import type { Carrier, CarrierOptions, Ending, Watched } from "./carrier.js";
import type { Fleet, FleetReports } from "./executor.js";
import { ticketFor } from "./tickets.js";

const SWEEP_MS = 500;
const REVIEW_MS = 1000;

type Store = Pick<CarrierOptions, "settings" | "database" | "cipher"> & { hints: Hints };

export function openFleet(
  store: Store,
  openCarrier: (options: CarrierOptions) => Carrier,
  log: (message: string) => void,
): Fleet {
  const { settings, database, cipher, hints } = store;
  const warn = sparingly(log);
  const complain = (error: Error): void => warn(error.message);
  const stops: (() => unknown)[] = [];
  let reports: FleetReports | undefined;
  /** Their rows stay until the scheduler has committed their exit. */
  let reported: string[] = [];
  /** No two clocks are compared: silence is measured here, from when a row was last seen to change. */
  let watched = new Map<string, OpenAttempt & { since: number }>();

  function endingOf(sealed: string): Ending {
    try {
      return JSON.parse(cipher.open(sealed));
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      return lost(`Its outcome cannot be read. ${error.message}`);
    }
  }

  async function collectOutcomes(): Promise<void> {
    const ended = await endedAttempts(database, reported);
    reported = ended.map(({ token }) => token);
    for (const { token, details, outcome } of ended) {
      if (outcome === null) continue;
      const ending = endingOf(outcome);
      if (details) reports?.described(token, JSON.parse(details));
      if (ending.kind === "returned") reports?.returned(token);
      else reports?.settled(token, ending);
      reports?.exited(token);
    }
  }
  const collect = coalesced(() => collectOutcomes().catch(complain));

  const revoke: CarrierOptions["revoke"] = async (seen, ending) => {
    await revokeAttempt(database, seen, cipher.seal(JSON.stringify(ending)));
    collect();
  };

  const carrier = openCarrier({
    settings,
    database,
    cipher,
    warn,
    revoke,
    ticketFor: (token) => ticketFor(cipher, token, settings.workerTimeout),
    resized: () => reports?.resized(),
  });

  const open = (now = performance.now()): Watched[] =>
    [...watched.values()].map((attempt) => ({ ...attempt, silentMs: now - attempt.since }));

  function afterSilence({ token, kind, worker, timeout_ms }: OpenAttempt): Ending {
    if (kind === "trigger") return { kind: "returned" };
    const silence = `The worker ${worker} was silent for ${formatDuration(timeout_ms)}, and is taken for dead.`;
    return lost(carrier.causeOfSilence?.(token) ?? silence);
  }

  async function sweep(): Promise<void> {
    collect();
    const [before, askedAt] = [watched, performance.now()];
    const rows = await openAttempts(database).catch((error) => {
      // While the database is away no worker can renew, and one may hold an outcome that it could not deliver.
      watched = new Map();
      throw error;
    });
    const now = performance.now();
    watched = new Map();
    for (const row of rows) {
      const last = before.get(row.token);
      watched.set(row.token, { ...row, since: last?.beat === row.beat ? last.since : now });
      if (row.details && row.details !== last?.details) reports?.described(row.token, JSON.parse(row.details));
    }
    for (const attempt of open(askedAt)) {
      if (attempt.worker === null && attempt.cancel !== null) await revoke(attempt, { kind: "returned" });
      if (attempt.worker !== null && attempt.silentMs > attempt.timeout_ms)
        await revoke(attempt, afterSilence(attempt));
    }
  }

  return {
    watch(given) {
      reports = given;
      stops.push(
        hints.listen("outcomes", collect),
        repeat(SWEEP_MS, sweep, complain),
        repeat(REVIEW_MS, () => carrier.review(open()), complain),
      );
    },
    offer(offers) {
      if (offers.length > 0) carrier.offer(offers).catch(complain);
    },
    slots: (queue) => carrier.slots(queue),
    async close() {
      reports = undefined;
      await Promise.all([...stops.map((stop) => stop()), carrier.close()]);
    },
  };
}

// Counts of the runs that have ended, with their instances and XComs, so that no list has to count history.
// A commit takes out what the runs that it touches had counted for, and puts in what they count for afterwards.
import { sql } from "kysely";
import type { Changes } from "../model/changes.js";
import type { Session } from "./database.js";
import { isListed, prepared, upserter } from "./prepared.js";
import type { Tables } from "./schema.js";

type Tally = Tables["tallies"];

export const HOUR_MS = 3_600_000;
/** The `hour` of the rows that count everything. The others count the runs that ended in one hour. */
export const ALL_TIME = -1;

const addTallies = upserter("tallies", ["kind", "hour", "dag_id", "subject", "state"], { summed: "count" });

const countRuns = prepared((queries, { keys }: { keys: string }, dialect) => {
  const counts = sql<Tally>`with ended as (select key, dag_id, type, state, ended_at / ${sql.lit(HOUR_MS)} as hour from runs
      where ${isListed(dialect, "runs.key", "bigint", keys)} and ended_at + 0 is not null)
    select 'run' as kind, hour, dag_id, type as subject, state, 1 as count from ended
    union all select 'task', hour, dag_id, task_id, instances.state, count(*) from ended cross join instances
      where run_key = ended.key group by hour, dag_id, task_id, instances.state
    union all select 'xcom', hour, dag_id, task_id, '', count(*) from ended cross join xcoms
      where run_key = ended.key group by hour, dag_id, task_id`;
  return { compile: () => counts.compile(queries) };
});

async function collect(session: Session, keys: number[], sign: 1 | -1, into: Map<string, Tally>): Promise<void> {
  if (keys.length === 0) return;
  function add({ kind, dag_id, state, count }: Tally, hour: number, subject: string): void {
    const name = `${kind} ${hour} ${state} ${dag_id}\n${subject}`;
    into.set(name, { kind, hour, dag_id, subject, state, count: (into.get(name)?.count ?? 0) + sign * count });
  }
  for (const tally of await countRuns(session, { keys: JSON.stringify(keys) })) {
    add(tally, ALL_TIME, tally.subject);
    if (tally.kind !== "xcom") add(tally, tally.hour, tally.kind === "run" ? tally.subject : "");
  }
}

/** Runs `write`, which writes `changes`. Whatever changes an ended run's instances must list the run too. */
export async function keepingTallies(session: Session, changes: Changes, write: () => Promise<void>): Promise<void> {
  if (changes.runs.size + changes.removedRuns.length + changes.removedDags.length === 0) return write();
  const differences = new Map<string, Tally>();
  await collect(session, [...changes.revisedRuns, ...changes.removedRuns], -1, differences);
  await write();
  const ended = [...changes.runs].flatMap(({ key, endedAt }) => (endedAt === null ? [] : key));
  await collect(session, ended, 1, differences);
  await addTallies(
    session,
    [...differences.values()].filter(({ count }) => count !== 0),
  );
  for (const dagId of changes.removedDags) {
    // A DAG that starts afresh may end a run in the same commit.
    await session.queries.deleteFrom("tallies").where("dag_id", "=", dagId).where("count", "=", 0).execute();
  }
}

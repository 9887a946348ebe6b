// Counts of the runs that have ended, with their instances and XComs, so that no list has to count history.
// A commit takes out what the runs that it touches had counted for, and puts in what they count for afterwards.
import { sql } from "kysely";
import type { Changes } from "../model/changes.js";
import type { Session } from "./database.js";
import { inChunks } from "./prepared.js";
import type { Tables } from "./schema.js";

type Tally = Tables["tallies"];

export const HOUR_MS = 3_600_000;
/** The `hour` of the rows that count everything. The others count the runs that ended in one hour. */
export const ALL_TIME = -1;

const KEYS_PER_QUERY = 256;
const ROWS_PER_INSERT = 256;
const compiled = new WeakMap<Session["queries"], Map<string, string>>();

/** Compiles each statement once for each number of parameters. */
function run<Row>(
  session: Session,
  name: string,
  parameters: unknown[],
  build: () => ReturnType<typeof sql>,
): Promise<Row[]> {
  const texts = compiled.get(session.queries) ?? new Map<string, string>();
  const key = `${name} ${parameters.length}`;
  const text = texts.get(key) ?? build().compile(session.queries).sql;
  compiled.set(session.queries, texts.set(key, text));
  return session.execute<Row>({ sql: text, parameters });
}

function countsOf(session: Session, keys: number[]): Promise<Tally[]> {
  return run(
    session,
    "count",
    keys,
    () => sql`with ended as (select key, dag_id, type, state, ended_at / ${sql.lit(HOUR_MS)} as hour from runs
        where key in (${sql.join(keys)}) and ended_at + 0 is not null)
      select 'run' as kind, hour, dag_id, type as subject, state, 1 as count from ended
      union all select 'task', hour, dag_id, task_id, instances.state, count(*) from ended cross join instances
        where run_key = ended.key group by hour, dag_id, task_id, instances.state
      union all select 'xcom', hour, dag_id, task_id, '', count(*) from ended cross join xcoms
        where run_key = ended.key group by hour, dag_id, task_id`,
  );
}

async function collect(session: Session, keys: number[], sign: 1 | -1, into: Map<string, Tally>): Promise<void> {
  const add = (tally: Tally, hour: number, subject: string): void => {
    const name = `${tally.kind} ${hour} ${tally.state} ${tally.dag_id}\n${subject}`;
    into.set(name, { ...tally, hour, subject, count: (into.get(name)?.count ?? 0) + sign * Number(tally.count) });
  };
  for (const some of inChunks(keys, KEYS_PER_QUERY)) {
    for (const tally of await countsOf(session, some)) {
      add(tally, ALL_TIME, tally.subject);
      if (tally.kind !== "xcom") add(tally, Number(tally.hour), tally.kind === "run" ? tally.subject : "");
    }
  }
}

/** Runs `write`, which writes `changes`. Whatever changes an ended run's instances must list the run too. */
export async function keepingTallies(session: Session, changes: Changes, write: () => Promise<void>): Promise<void> {
  if (changes.runs.size + changes.removedRuns.length + changes.removedDags.length === 0) return write();
  const differences = new Map<string, Tally>();
  await collect(session, [...new Set([...changes.revisedRuns, ...changes.removedRuns])], -1, differences);
  await write();
  const ended = [...changes.runs].flatMap(({ key, endedAt }) => (endedAt === null ? [] : key));
  await collect(session, ended, 1, differences);

  const rows = [...differences.values()]
    .filter(({ count }) => count !== 0)
    .map(({ kind, hour, dag_id, subject, state, count }) => [kind, hour, dag_id, subject, state, count]);
  for (const some of inChunks(rows, ROWS_PER_INSERT)) {
    await run(
      session,
      "add",
      some.flat(),
      () => sql`insert into tallies (kind, hour, dag_id, subject, state, count)
        values ${sql.join(some.map((row) => sql`(${sql.join(row)})`))}
        on conflict (kind, hour, dag_id, subject, state) do update set count = tallies.count + excluded.count`,
    );
  }
  for (const dagId of changes.removedDags) {
    // A DAG that starts afresh may end a run in the same commit.
    await session.queries.deleteFrom("tallies").where("dag_id", "=", dagId).where("count", "=", 0).execute();
  }
}

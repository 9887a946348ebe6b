import { Refusal } from "../../model/errors.js";
import type { Database, Session } from "../database.js";
import { initial } from "./001-initial.js";
import { DDL, type Ddl } from "./ddl.js";

/** Each gives its statements. A released migration is never edited. */
const MIGRATIONS: ((ddl: Ddl) => string[])[] = [initial];

const execute = <Row>(session: Session, sql: string): Promise<Row[]> => session.execute<Row>({ sql, parameters: [] });

async function currentVersion(session: Session): Promise<number> {
  await execute(session, "create table if not exists migrations (version integer primary key)");
  const [row] = await execute<{ version: number | null }>(session, "select max(version) as version from migrations");
  const version = row?.version ?? 0;
  if (version > MIGRATIONS.length) {
    throw new Refusal(
      "conflict",
      `The database has format ${version}, and this Millrace knows up to ${MIGRATIONS.length}. Upgrade Millrace.`,
    );
  }
  return version;
}

/** Brings the schema up to date, all or nothing. */
export async function migrate(database: Database): Promise<void> {
  if ((await currentVersion(database)) === MIGRATIONS.length) return;
  await database.transaction(async (session) => {
    const done = await currentVersion(session);
    for (const [index, migration] of MIGRATIONS.entries()) {
      if (index < done) continue;
      for (const statement of migration(DDL[database.dialect])) await execute(session, statement);
      await execute(session, `insert into migrations values (${index + 1})`);
    }
  });
}

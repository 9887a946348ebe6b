import type { Database } from "./database.js";
import { migrate } from "./migrations/migrate.js";

export const isPostgres = (location: string): boolean => /^postgres(ql)?:\/\//.test(location);

/** Opens a PostgreSQL URL, a SQLite file or `:memory:`, with its schema up to date. */
export async function openDatabase(location: string): Promise<Database> {
  const database = isPostgres(location)
    ? (await import("./postgres.js")).openPostgres(location)
    : (await import("./sqlite.js")).openSqlite(location);
  try {
    await migrate(database);
  } catch (error) {
    await database.close();
    throw error;
  }
  return database;
}

import type { Database } from "./database.js";
import { migrate } from "./migrations/migrate.js";
import { openSqlite } from "./sqlite.js";

/** Opens a SQLite file, or `:memory:`, with its schema up to date. */
export async function openDatabase(location: string): Promise<Database> {
  const database = openSqlite(location);
  try {
    await migrate(database);
  } catch (error) {
    await database.close();
    throw error;
  }
  return database;
}

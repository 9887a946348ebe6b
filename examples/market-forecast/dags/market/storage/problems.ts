// A failed task leaves no value, so it leaves its reason here for the report and the alert.
import type { Problem } from "../sources/files.js";
import type { Database } from "./database.js";

export interface Place {
  run: string;
  symbol: string;
  task: string;
}

export function noteProblem(database: Database, place: Place, problem: string): void {
  database
    .prepare("insert or replace into problems values (:run, :symbol, :task, :problem)")
    .run({ ...place, problem });
}

export function forgetProblem(database: Database, place: Place): void {
  database.prepare("delete from problems where run = :run and symbol = :symbol and task = :task").run({ ...place });
}

export function forgetProblemsOf(database: Database, run: string): void {
  database.prepare("delete from problems where run = ?").run(run);
}

export function problemsOf(database: Database, run: string): Problem[] {
  const query = "select distinct symbol, problem from problems where run = ? order by symbol";
  return database
    .prepare(query)
    .all(run)
    .map((row) => ({ ...row }));
}

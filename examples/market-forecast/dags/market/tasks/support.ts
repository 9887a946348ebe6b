import { resolve } from "node:path";
import { type CallbackEvent, context, type DagOptions, type StoredFile } from "millrace";
import { notify } from "millrace/operators";
import { DataError, type Table } from "../prices/bars.js";
import type { Problem } from "../sources/files.js";
import { type Database, transact } from "../storage/database.js";
import { readParquet, writeParquet } from "../storage/parquet.js";
import { forgetProblem, forgetProblemsOf, noteProblem, problemsOf } from "../storage/problems.js";

export async function dataFolder(): Promise<string> {
  return resolve((await context().variable("market_data_folder")) ?? "data");
}

export async function inDatabase<T>(work: (database: Database) => T): Promise<T> {
  return transact(await dataFolder(), work);
}

export function saveTable(name: string, table: Table): Promise<StoredFile> {
  return context().saveFile(`${name}.parquet`, (path) => writeParquet(path, table));
}

export async function openTable<Name extends string>(file: StoredFile): Promise<Table<Name>> {
  return readParquet<Name>(await context().openFile(file));
}

function runKey(dagId: string, runId: string): string {
  return `${dagId}/${runId}`;
}

export function problemsOfRun(dagId: string, runId: string): Promise<Problem[]> {
  return inDatabase((database) => problemsOf(database, runKey(dagId, runId)));
}

/** Trial runs of one date share an id, so each starts with a clean slate. */
export function forgetEarlierProblems(): Promise<void> {
  const { dag, run } = context();
  return inDatabase((database) => forgetProblemsOf(database, runKey(dag.id, run.id)));
}

/** Does a task's work for one symbol. A failure is noted for the report, and bad data is not retried. */
export async function forSymbol<T>(symbol: string, work: () => Promise<T>): Promise<T> {
  const { dag, run, task, fail } = context();
  const place = { run: runKey(dag.id, run.id), symbol, task: task.id };
  try {
    const result = await work();
    await inDatabase((database) => forgetProblem(database, place));
    return result;
  } catch (error) {
    const { message } = error as Error;
    await inDatabase((database) => noteProblem(database, place, message));
    if (error instanceof DataError) fail(`${symbol}: ${message}`);
    throw error;
  }
}

/** The addresses in a variable, if there is also a connection to mail them through. Else the log says what to set. */
export async function recipients(variable: string): Promise<string[] | undefined> {
  const addresses = (await context().variable(variable))?.split(/[\s,;]+/).filter(Boolean) ?? [];
  if (addresses.length > 0 && (await context().findConnection("smtp_default"))) return addresses;
  console.log(`No e-mail sent. To get one, set the variable ${variable} and the connection smtp_default.`);
  return undefined;
}

/** One e-mail for a run, however many symbols failed. */
async function alert(event: CallbackEvent): Promise<void> {
  // The data folder may be the very thing that broke.
  const problems = await problemsOfRun(event.dagId, event.run.id).catch(() => []);
  const error = problems.map(({ symbol, problem }) => `${symbol}: ${problem}`).join("\n") || event.error;
  console.log(`${event.dagId} failed. ${error ?? ""}`);
  const to = await recipients("market_alert_to");
  if (to) await notify.email(to)({ ...event, error });
}

export const COMMON_OPTIONS = {
  tags: ["market"],
  // A task holds one symbol, so these two bound the memory in use, however many symbols there are.
  maxActiveTasks: 4,
  maxActiveRuns: 1,
  defaults: { retries: 1, retryDelay: "5s", timeout: "30m" },
  onFailure: alert,
} satisfies DagOptions<never>;

// Tasks append lines to one file. The order of the lines is the order of events, whatever any clock or store says.
import assert from "node:assert/strict";
import { closeSync, fstatSync, openSync, readSync } from "node:fs";
import { join } from "node:path";

export interface Entry {
  event: "start" | "alive" | "end";
  /** `<dag>/<run>/<task>/<map index>` */
  instance: string;
  attempt: string;
  tryNumber: number;
  /** The component that ran it. */
  where: string;
  at: number;
  note?: unknown;
}

/** For DAG files: `await entered(async (alive) => note)` runs as one attempt, and answers that attempt's id. */
export const ledgerModule = (folder: string): string => `
import { randomUUID } from "node:crypto";
import { appendFileSync } from "node:fs";
import { context } from "millrace";

export async function entered(work) {
  const { dag, run, task } = context();
  const instance = [dag.id, run.id, task.id, task.mapIndex].join("/");
  const facts = { instance, attempt: randomUUID(), tryNumber: task.tryNumber, where: process.env.COMPONENT };
  const write = (event, note) =>
    appendFileSync(${JSON.stringify(join(folder, "ledger"))}, JSON.stringify({ ...facts, event, note, at: Date.now() }) + "\\n");
  write("start");
  write("end", await work(() => write("alive")));
  return facts.attempt;
}`;

/** Answers a function that gives every entry so far. */
export function ledgerReader(folder: string): () => Entry[] {
  const entries: Entry[] = [];
  let position = 0;
  return () => {
    const file = openSync(join(folder, "ledger"), "a+");
    const buffer = Buffer.alloc(fstatSync(file).size - position);
    readSync(file, buffer, 0, buffer.length, position);
    closeSync(file);
    const whole = buffer.lastIndexOf("\n") + 1;
    position += whole;
    for (const line of buffer.toString("utf8", 0, whole).split("\n")) if (line) entries.push(JSON.parse(line));
    return entries;
  };
}

export interface Attempts {
  count: number;
  last: Entry;
}

/** No attempt wrote after a later one had started, and no try ran twice. Answers each instance's latest entry. */
export function checkOneAtATime(entries: Entry[]): Map<string, Attempts> {
  const instances = new Map<string, Attempts>();
  for (const entry of entries) {
    const { count = 0, last } = instances.get(entry.instance) ?? {};
    if (entry.event === "start") {
      assert(entry.tryNumber > (last?.tryNumber ?? 0), `${entry.instance} ran try ${entry.tryNumber} twice`);
    } else {
      assert.equal(entry.attempt, last?.attempt, `${entry.instance} had two attempts at once`);
    }
    instances.set(entry.instance, { count: count + Number(entry.event === "start"), last: entry });
  }
  return instances;
}

import { expect, test } from "vitest";
import { newTotals, SQLITE_EVERY, simulate } from "./simulation.js";

test("every check holds for a quick batch of seeds", async () => {
  const totals = newTotals();
  for (let seed = 1; seed <= 1000; seed++) await simulate(seed, totals);
  expect(totals.crashes).toBeGreaterThan(0);
});

test("every check holds for more seeds on SQLite", async () => {
  const totals = newTotals();
  for (let count = 11; count <= 60; count++) await simulate(count * SQLITE_EVERY, totals);
  expect(totals.onSqlite).toBe(totals.seeds);
});

test("a seed replays exactly", async () => {
  const traces: string[][] = [[], []];
  for (const lines of traces) await simulate(100, newTotals(), (line) => lines.push(line));
  expect(traces[0].length).toBeGreaterThan(5);
  expect(traces[0]).toEqual(traces[1]);
});

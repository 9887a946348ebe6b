import { expect, test } from "vitest";
import { newTotals, simulate } from "./simulation.js";

test("every check holds for a quick batch of seeds", async () => {
  const totals = newTotals();
  for (let seed = 1; seed <= 1500; seed++) await simulate(seed, totals);
  expect(totals.onSqlite).toBeGreaterThan(0);
  expect(totals.crashes).toBeGreaterThan(0);
});

test("a seed replays exactly", async () => {
  const traces: string[][] = [[], []];
  for (const lines of traces) await simulate(100, newTotals(), (line) => lines.push(line));
  expect(traces[0].length).toBeGreaterThan(5);
  expect(traces[0]).toEqual(traces[1]);
});

import { relative } from "node:path";
import { fileExists, timeReached } from "millrace/operators";
import { expect, onTestFinished, test, vi } from "vitest";
import { tempFolder } from "../support/folders.js";
import { inTask } from "./in-task.js";

test("fileExists takes a glob, a folder or a name", async () => {
  const folder = tempFolder({ "in/b.csv": "", "in/a (1).csv": "", "in/.c.csv": "", "in/d.tmp": "" });
  const near = relative(process.cwd(), folder);
  const patterns = [
    `${folder}/in/*.csv`,
    `${folder}/in/a (1).csv`,
    `${folder}/in`,
    `${near}/*/*.tmp`,
    `${folder}/no/*`,
  ];
  expect(await inTask(() => Promise.all(patterns.map(fileExists)))).toEqual([
    [`${folder}/in/a (1).csv`, `${folder}/in/b.csv`],
    [`${folder}/in/a (1).csv`],
    [`${folder}/in/a (1).csv`, `${folder}/in/b.csv`, `${folder}/in/d.tmp`],
    [`${near}/in/d.tmp`],
    false,
  ]);
});

test("timeReached reads a time on the run's date, in the DAG's zone", async () => {
  vi.useFakeTimers({ toFake: ["Date"], now: new Date("2026-07-01T07:30Z") });
  onTestFinished(() => vi.useRealTimers());
  const times = ["9:30", "09:31", new Date("2026-07-01T07:29Z"), new Date("2026-07-01T07:31Z")];
  const reached = await inTask(() => Promise.all(times.map(timeReached)), { timezone: "Europe/Oslo" });
  expect(reached).toEqual([true, false, true, false]);
  await expect(inTask(() => timeReached("half nine"))).rejects.toThrow('"half nine" is neither');
});

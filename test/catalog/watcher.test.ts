import { appendFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { PathWatcher } from "../../src/catalog/watcher.js";
import { tempFolder, writeFiles } from "../support/folders.js";

const heard = vi.hoisted(() => ({ noise: 0 }));
vi.mock("node:fs", async (importOriginal) => {
  const fs = await importOriginal();
  const watch = (folder, listener) =>
    fs.watch(folder, listener).on("change", (_, name) => name === "noise.log" && heard.noise++);
  return { ...fs, watch };
});

test("a folder that is written to without pause is not listened to all the time, and no change is lost", async () => {
  const home = tempFolder({ "dags/a.ts": "", "next/a.ts": "" });
  const onChange = vi.fn();
  const watcher = new PathWatcher(onChange, expect.unreachable);
  onTestFinished(() => watcher.close());
  async function expectNoticed(change) {
    watcher.set([join(home, "dags/a.ts")]);
    onChange.mockClear();
    await change();
    await expect.poll(() => onChange.mock.calls.length, { timeout: 30_000 }).toBeGreaterThan(0);
  }

  await expectNoticed(async () => {
    for (let count = 0; count < 3000; count++) await nextTurn(appendFileSync(join(home, "noise.log"), "."));
    renameSync(join(home, "dags"), join(home, "old"));
    renameSync(join(home, "next"), join(home, "dags"));
  });
  expect(heard.noise).toBeLessThan(1500);
  await expectNoticed(() => writeFiles(home, { "dags/a.ts": "changed" }));
});

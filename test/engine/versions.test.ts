import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { dagFile, engineWith, oneDag } from "./support.js";

test("scenario 32: a run keeps the step that a deploy removes", async () => {
  const steps = `d.task("one", () => gate("one")), d.task("two", () => 2)`;
  const engine = await engineWith(oneDag(`chain(${steps}, d.task("three", () => 3));`));
  const ref = await engine.trigger("d");
  await engine.gates.reached("one");
  await engine.deploy(oneDag(`chain(${steps});`));
  engine.gates.open("one");
  expect(await (await engine.ended(ref)).value("three")).toBe(3);
  expect((await engine.run("d")).states).toEqual({ one: "success", two: "success" });
});

test("scenario 33: clearing runs the fix on the kept upstream values, unless the original is asked for", async () => {
  const withLast = (last: string) =>
    oneDag(`d.task("last", { inputs: { n: d.task("first", () => Math.random()) } }, ${last});`);
  const engine = await engineWith(withLast(`({ n }) => n.no.such`));
  const failed = await engine.run("d");
  const kept = await failed.value("first");
  await engine.deploy(withLast(`({ n }) => n + 1`));
  const request = { dagId: "d", runId: failed.runId, onlyFailed: true };
  await engine.submit("clear", { ...request, originalVersion: true });
  expect((await engine.ended(failed)).state).toBe("failed");
  await engine.submit("clear", request);
  const fixed = await engine.ended(failed);
  expect([fixed.state, await fixed.value("last"), fixed.task("first").tryNumber]).toEqual(["success", kept + 1, 1]);
});

test("scenario 34: the current time in an option makes no new version without an edit", async () => {
  const source = oneDag(`d.task("t");`, `description: String(performance.now()), start: new Date()`);
  const engine = await (await engineWith(source)).restart();
  engine.write({
    "main.ts": dagFile(source),
    "other.ts": dagFile(`export default dag("other", {}, (d) => { d.task("t") });`),
  });
  await engine.until(async () => (await engine.versions()) > 1);
  const restarted = await engine.restart();
  expect(await restarted.versions()).toBe(2);
});

test("a deleted file's live run finishes, its history stays, and nothing new starts", async () => {
  const engine = await engineWith(
    oneDag(`chain(d.task("a", () => gate("a")), d.task("b", { isolation: "fresh" }, () => 1));`),
  );
  const ref = await engine.trigger("d");
  await engine.gates.reached("a");
  rmSync(join(engine.folder, "dags/main.ts"));
  await engine.until(() =>
    engine.platform.database.queries.selectFrom("dags").select("id").where("stale", "=", 1).executeTakeFirst(),
  );
  await expect(engine.trigger("d")).rejects.toThrow("no longer declared in main.ts");
  engine.gates.open("a");
  expect((await engine.ended(ref)).state).toBe("success");
});

test("scenario 36: NaN, a BigInt and a Date reach the next task exactly, in another time zone too", async () => {
  const engine = await engineWith(
    oneDag(`const odd = d.task("make", () => ({ nan: NaN, big: 2n ** 70n, date: new Date("2025-03-09T02:30:00.123Z"), nul: "a\\0b" }));
         const far = d.task("far", { inputs: { odd } }, ({ odd }) => { process.env.TZ = "Pacific/Chatham"; return odd; });
         d.task("last", { inputs: { far } }, ({ far }) => far);`),
  );
  const expected = { nan: Number.NaN, big: 2n ** 70n, date: new Date("2025-03-09T02:30:00.123Z"), nul: "a\0b" };
  expect(await (await engine.run("d")).value("last")).toEqual(expected);
});

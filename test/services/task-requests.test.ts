import { expect, test } from "vitest";
import { taskServiceFor } from "../../src/services/task-service.js";
import { engineWith, oneDag } from "../engine/support.js";
import { taskJob } from "../runners/jobs.js";

async function withService() {
  const engine = await engineWith(oneDag(`d.task("t", () => 1);`));
  const serviceOf = (callId = undefined) => taskServiceFor({ ...engine.platform, callId, describe() {} }, taskJob("t"));
  return { engine, serviceOf };
}

test("a call that is sent again clears its run once, and another call clears it again", async () => {
  const { engine, serviceOf } = await withService();
  const { dagId, runId } = await engine.run("d");
  const tries = [];
  for (const callId of ["a", "a", "b"]) {
    expect(await serviceOf(callId).request("startRun", { dagId, runId, clearExisting: true })).toBe(true);
    tries.push((await engine.ended({ dagId, runId })).task("t").tryNumber);
  }
  expect(tries).toEqual([2, 2, 3]);
});

test("a task is told the keys of all variables, not a page of them", async () => {
  const { engine, serviceOf } = await withService();
  const keys = Array.from({ length: 150 }, (_, index) => `key${1000 + index}`);
  await engine.platform.secrets.variables.setMany(
    keys.map((key) => [key, "value"]),
    "fail",
  );
  expect(await serviceOf().request("variableKeys", {})).toEqual(keys);
});

test("what is kept for a DAG, such as its unfinished partitions, is deleted with it", async () => {
  const { engine, serviceOf } = await withService();
  const { request } = serviceOf();
  const value = { encoding: "json", text: "1" };
  for (const dag of ["d", "other"]) await request("keep", { scope: { dag }, key: "progress", value });
  await engine.submit("deleteDag", { dagId: "d" });
  expect(await request("kept", { scope: { dag: "d" }, key: "progress" })).toEqual([]);
  expect(await request("kept", { scope: { dag: "other" }, key: "progress" })).toEqual([value]);
});

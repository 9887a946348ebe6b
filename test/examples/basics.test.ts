import { join } from "node:path";
import { expect, test } from "vitest";
import { testEngine } from "../support/engine.js";

const start = () => testEngine({ settings: { dagsFolder: join(import.meta.dirname, "../../examples/basics/dags") } });

test("the DAGs that are run by hand", async () => {
  const { run } = await start();
  const hello = await run("hello", { runId: "first" });
  expect(await hello.value("shout")).toBe("HELLO FROM RUN FIRST, WHICH HAS 2 TASKS");
  expect(await (await run("passing_values")).value("report")).toBe("3 orders for 1236.70, the last after 17:00");

  expect(await (await run("branch_and_join")).value("publish")).toBe("Published: patched 120 rows");
  const full = await run("branch_and_join", { params: { changedRows: 5000 } });
  expect(full.states).toEqual({ route: "success", rebuild: "success", patch: "skipped", publish: "success" });

  const mapped = await run("one_task_per_item");
  expect(await mapped.value("total")).toBe(13);
  expect([0, 1, 2].map((index) => mapped.task("measure", index).tryNumber)).toEqual([1, 2, 1]);
});

test("the schedules and the asset pair", async () => {
  const engine = await start();
  const successes = (dagId, count) =>
    engine.until(async () => {
      const runs = (await engine.runs(dagId)).filter(({ state }) => state === "success");
      return runs.length >= count && runs;
    });
  const periodOf = async (dagId, date) => (await engine.run(dagId, { logicalDate: Date.parse(date) })).value("period");

  expect(await periodOf("on_cron", "2026-03-02T05:30Z")).toBe("2026-02-27T05:30:00.000Z to 2026-03-02T05:30:00.000Z");
  expect(await periodOf("on_preset", "2026-03-02")).toBe("2026-03-01T00:00:00.000Z to 2026-03-02T00:00:00.000Z");
  expect(await periodOf("on_interval", "2026-03-02")).toBe("2026-03-01T22:30:00.000Z to 2026-03-02T00:00:00.000Z");

  for (const dagId of ["only_once", "catching_up"]) await engine.submit("setPaused", { dagId, paused: false });
  expect(await successes("only_once", 1)).toHaveLength(1);
  expect((await successes("catching_up", 3)).map(({ logicalDate }) => new Date(logicalDate).getUTCDate())).toEqual([
    1, 2, 3,
  ]);

  await engine.run("produce_readings");
  const [{ dagId, runId }] = await successes("consume_readings", 1);
  expect(await (await engine.inspect(dagId, runId)).value("add_up")).toBe(24);
  await successes("on_cron_or_asset", 1);
});

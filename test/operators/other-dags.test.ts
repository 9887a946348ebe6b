import { expect, test } from "vitest";
import { testEngine } from "../support/engine.js";

const SOURCE = `
  import { dag, each } from "millrace";
  import { runSucceeded, taskSucceeded, triggerDag } from "millrace/operators";
  import { z } from "zod";

  const patience = { every: "20ms", giveUpAfter: "1m" };

  export const child = dag("child", { params: z.object({ region: z.enum(["eu", "us", "bad"]) }) }, (d) => {
    d.task("load", { inputs: { part: each([1, 2]) } }, ({ part }, { params }) => {
      if (params.region === "bad" && part === 2) throw new Error("broken");
    });
    d.task("optional", (_, { skip }) => skip("nothing to do"));
  });

  export const parent = dag("parent", {}, (d) => {
    const started = d.task("start", { retries: 1, retryDelay: "1ms" }, async (_, { run, task }) => {
      await triggerDag(child, { params: { region: "eu" }, runId: "eu_" + run.id });
      const second = await triggerDag("child", { params: { region: task.tryNumber === 1 ? "us" : "bad" } });
      if (task.tryNumber === 1) throw new Error("after triggering");
      return second;
    });
    d.sensor("wait", { inputs: { started }, ...patience }, ({ started }) => runSucceeded(child, started));
  });

  export const mistaken = dag("mistaken", {}, (d) => {
    d.task("no_dag", () => triggerDag("chlid"));
    d.task("bad_params", () => triggerDag("child", { params: { region: "mars" } }));
  });

  export const looping = dag("looping", {}, (d) => {
    d.task("start", async () => {
      for (const region of ["eu", "us"]) await triggerDag(child, { params: { region } });
    });
  });

  export const follower = dag("follower", {}, (d) => {
    d.sensor("run", patience, () => runSucceeded(child));
    for (const id of ["load", "optional", "typo"]) d.sensor(id, patience, () => taskSucceeded(child, id));
    d.task("patient", () => runSucceeded(child, { ifFailed: "wait" }));
  });
`;
const start = () => testEngine({ files: { "dags.ts": SOURCE } });

test("a retry of triggerDag starts no second run, even with other params, and another run of the parent does", async () => {
  const engine = await start();
  const run = await engine.run("parent");
  expect([run.state, run.task("start").tryNumber]).toEqual(["success", 2]);
  expect((await engine.runs("child")).map(({ conf }) => JSON.parse(conf).region).sort()).toEqual(["eu", "us"]);
  await engine.run("parent");
  expect(await engine.runs("child")).toHaveLength(4);
});

test("a second run of one DAG from one task needs an id, and is never dropped in silence", async () => {
  const run = await (await start()).run("looping");
  expect(run.task("start").error.message).toMatch(/already triggered child.*give each a runId/);
});

test("triggerDag names an unknown DAG and bad params, and starts nothing", async () => {
  const engine = await start();
  const run = await engine.run("mistaken");
  expect(run.task("no_dag").error.message).toContain("chlid");
  expect(run.task("bad_params").error.message).toContain("region");
  expect(await engine.runs("child")).toEqual([]);
});

test("sensors wait for the run of their own date, and follow how it ends", async () => {
  const engine = await start();
  const [goodDay, badDay] = [Date.UTC(2026, 0, 1), Date.UTC(2026, 0, 2)];
  await engine.run("child", { logicalDate: badDay, params: { region: "bad" } });

  const early = await engine.trigger("follower", { logicalDate: goodDay });
  await engine.when(early, ({ states }) => states.run === "up_for_reschedule");
  await engine.run("child", { logicalDate: goodDay, params: { region: "eu" } });
  const good = await engine.ended(early);
  expect(good.states).toMatchObject({ run: "success", load: "success", optional: "skipped", typo: "failed" });
  expect(good.task("typo").error.message).toContain("The task typo of child is not in the run");

  const bad = await engine.run("follower", { logicalDate: badDay });
  expect(bad.states).toMatchObject({ run: "failed", load: "failed" });
  expect(await bad.value("patient")).toBe(false);
});

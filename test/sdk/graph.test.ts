import { asset, chain, each } from "millrace";
import { describe, expect, test } from "vitest";
import { declare, work } from "./support.js";

test("a DAG and its tasks have their defaults", () => {
  const { draft } = declare((d) => d.task("only", work));
  expect(draft).toMatchObject({ maxActiveRuns: 16, startsPaused: false });
  expect(draft.schedule).toEqual({ timetable: null, timezone: "UTC", catchup: false });
  expect(draft).not.toHaveProperty("maxActiveTasks");
  expect(draft.tasks[0]).toMatchObject({ kind: "code", rule: "all_success", priority: 0, decidesRun: true });
  expect(draft.tasks[0].retry).toEqual({ retries: 0, delayMs: 300_000, backoff: "fixed" });
});

test("a task's options win over its group's, and those over the DAG's", () => {
  const { specs, draft } = declare(
    (d) => {
      d.group("g", { defaults: { retries: 2, mayFail: true } }, (g) =>
        g.task("a", { retries: undefined, priority: 3 }, work),
      );
      d.approval("sign", { prompt: "Sure?" });
    },
    { timeout: "1h", onSuccess: work, defaults: { retries: 1, priority: 1, timeout: "5s", onFailure: [work, work] } },
  );
  expect(specs["g.a"]).toMatchObject({ retry: { retries: 2 }, priority: 3, timeoutMs: 5000, decidesRun: false });
  expect([specs["g.a"].callbacks, draft.callbacks, draft.timeoutMs]).toEqual([
    { failure: 2 },
    { success: 1 },
    3_600_000,
  ]);
  expect(specs.sign).not.toHaveProperty("timeoutMs");
});

test("schedules and assets", () => {
  const [a, b, c] = ["a", "b", "c"].map((uri) => asset(uri));
  const { draft } = declare((d) => d.task("make", { produces: [c, c] }, work), {
    schedule: { cron: "@daily", or: { all: [a, { any: [b, a] }] } },
  });
  expect(draft.schedule.timetable).toEqual({ kind: "cron", cron: "@daily" });
  expect(draft.consumes).toEqual({ all: ["a", { any: ["b", "a"] }] });
  expect([draft.assets.map(({ uri }) => uri), draft.tasks[0].produces]).toEqual([["a", "b", "c"], ["c"]]);
  expect(declare(work, { schedule: "@once" }).draft.schedule.timetable).toEqual({ kind: "once" });
  expect(declare(work, { schedule: { every: "1s" } }).draft.schedule.timetable).toEqual({
    kind: "every",
    everyMs: 1000,
  });
});

test("chain wires each step after the one before, and tasks come out in topological order", () => {
  const { edges } = declare((d) => {
    const [end, b, c, start] = ["end", "b", "c", "start"].map((id) => d.task(id));
    chain(start, [], [b, c], end);
    chain(start, b);
  });
  expect(Object.entries(edges)).toEqual([
    ["start", []],
    ["b", ["start"]],
    ["c", ["start"]],
    ["end", ["b", "c"]],
  ]);
});

test("a chain of 20,000 tasks, wired against the order of declaration, needs no recursion", () => {
  const { draft } = declare((d) => chain(...Array.from({ length: 20_000 }, (_, n) => d.task(`t${n}`)).reverse()));
  expect([draft.tasks[0].id, draft.tasks.at(-1).id]).toEqual(["t19999", "t0"]);
});

describe("groups", () => {
  test("stand for their roots and leaves, past teardowns", () => {
    const { edges, draft } = declare((d) => {
      const outer = d.group("outer", { after: d.task("start") }, (o) =>
        o.group("inner", {}, (g) => {
          const made = g.setup("make", work);
          g.teardown("drop", { after: [made, g.task("use", { after: made })] }, work);
        }),
      );
      d.task("end", { after: outer });
    });
    expect(edges).toMatchObject({ "outer.inner.make": ["start"], end: ["outer.inner.use"] });
    expect(draft.groups[1]).toEqual({ id: "outer.inner", parent: "outer", mapped: false });
  });

  test("follow edges that are added later", () => {
    const { edges } = declare((d) => {
      const group = d.group("g", {}, (g) => [g.task("a"), g.task("b")]);
      chain(...group.output);
      chain(d.task("start"), group, d.task("end"));
    });
    expect(edges).toMatchObject({ "g.a": ["start"], "g.b": ["g.a"], end: ["g.b"] });
  });

  test("keep the order around them when empty", () => {
    const { edges } = declare((d) => chain(d.task("start"), d.group("g", {}, work), d.task("end")));
    expect(edges.end).toEqual(["start"]);
  });
});

describe("mapping", () => {
  test("each input is an axis, and literals stay in the code", () => {
    const { specs, tasks } = declare((d) => {
      const list = d.task("list", () => [1]);
      const cross = d.task("cross", { inputs: { x: each(list), y: each({ a: 1 }), list } }, work);
      d.task("next", { inputs: { x: each(cross) } }, work);
    });
    expect(specs.cross).toMatchObject({
      upstream: ["list"],
      axes: [{ from: "list" }, { length: 1 }],
      inputs: { x: { axis: 0 }, y: { axis: 1 }, list: { task: "list" } },
    });
    expect(tasks.get("cross").literals).toEqual([undefined, [["a", 1]]]);
    expect(specs.next.axes).toEqual([{ from: "cross" }]);
  });

  test("a mapped group's list is upstream of its roots, and of members that take the item", () => {
    const { specs, edges } = declare((d) =>
      d.groupEach("g", { over: d.task("list", () => [1]) }, (g, item) => {
        const plain = g.task("plain", { after: g.task("root") });
        g.group("inner", {}, (inner) => inner.task("takes", { inputs: { item }, after: plain }, work));
      }),
    );
    expect(edges).toMatchObject({ "g.root": ["list"], "g.plain": ["g.root"], "g.inner.takes": ["list", "g.plain"] });
    expect(specs["g.inner.takes"]).toMatchObject({ mappedGroup: "g", group: "g.inner", inputs: { item: { axis: 0 } } });
    expect(specs["g.plain"].axes).toEqual([{ from: "list" }]);
  });
});

describe("conclusions", () => {
  const branching = (choice) =>
    declare((d) => {
      const route = d.branch("route", { arms: ["a", "b", "join", "toString"] }, () => choice);
      const a = d.task("a", { after: route.a });
      d.task("b", { after: route.b, inputs: { route } }, work);
      d.task("join", { after: [route.join, d.task("between", { after: a })] });
      d.task("odd", { after: route.toString });
      d.task("observer", { inputs: { route } }, work);
      d.teardown("clean", { after: route.b }, work);
    }).run("route");

  test.each([
    ["a", ["b", "odd"]],
    ["join", ["a", "b", "odd"]],
    [
      ["b", "toString"],
      ["a", "join"],
    ],
    [[], ["a", "b", "join", "odd"]],
  ])("a branch that chooses %j skips %j", async (value, skips) => {
    expect(await branching(value)).toEqual({ value, skips });
  });

  test.each(["c", undefined, null, ["a", "c"]])("a branch may not choose %j", async (choice) => {
    await expect(branching(choice)).rejects.toThrow('its arms are "a", "b", "join", "toString"');
  });

  const circuit = (options, answer) =>
    declare((d) => {
      const check = d.shortCircuit("check", options, () => answer);
      chain(check, d.task("child"), d.teardown("clean", {}, work), d.task("last"));
    }).run("check");

  test("a short circuit skips descendants or children, but no teardown", async () => {
    expect(await circuit({}, true)).toEqual({ value: true });
    expect(await circuit({}, false)).toEqual({ value: false, skips: ["child", "last"] });
    expect(await circuit({ skips: "children" }, false)).toEqual({ value: false, skips: ["child"] });
    await expect(circuit({}, undefined)).rejects.toThrow("must return true or false");
  });

  test("one item's short circuit leaves the tasks outside its group to their rules", async () => {
    const { run } = declare((d) => {
      const group = d.groupEach("g", { over: [1] }, (g) =>
        g.task("a", { after: g.shortCircuit("check", {}, () => false) }),
      );
      d.task("collect", { after: group });
    });
    expect((await run("g.check")).skips).toEqual(["g.a"]);
  });

  test.each([
    [false, "not_yet"],
    [undefined, "not_yet"],
    [0, { value: 0 }],
    [null, { value: null }],
  ])("a sensor's %j is %j", async (answer, conclusion) => {
    const { run } = declare((d) => d.sensor("wait", { every: "1s", giveUpAfter: "1m" }, async () => answer));
    expect(await run("wait")).toEqual(conclusion);
  });
});

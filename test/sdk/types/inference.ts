import { type Asset, asset, chain, type Dag, dag, each, type Ref, type Scope } from "millrace";
import { expectTypeOf } from "vitest";
import { z } from "zod";

const params = z.object({ limit: z.number().default(10), since: z.coerce.date<string>().optional() });

export const typed = dag("typed", { params }, (d) => {
  const count = d.task("count", async (_, { params }) => {
    expectTypeOf(params).toEqualTypeOf<{ limit: number; since?: Date | undefined }>();
    return params.limit;
  });
  expectTypeOf(count).toEqualTypeOf<Ref<number>>();
  expectTypeOf(d.task("empty")).toEqualTypeOf<Ref<undefined>>();

  d.task("strict", { inputs: { count } }, ({ count }) => expectTypeOf(count).toEqualTypeOf<number>());
  d.task("lenient", { inputs: { count, size: each([1]) }, rule: "all_done" }, ({ count, size }) => {
    expectTypeOf(count).toEqualTypeOf<number | undefined>();
    expectTypeOf(size).toEqualTypeOf<number>();
  });

  const names = d.task("names", { inputs: { entry: each({ a: 1 }) } }, ({ entry: [key, value] }) =>
    value ? key : undefined,
  );
  expectTypeOf(names).toEqualTypeOf<Ref<string[]>>();
  d.task("again", { inputs: { name: each(names) } }, ({ name }) => expectTypeOf(name).toEqualTypeOf<string>());

  const route = d.branch("route", { arms: ["left", "right"] }, () => ["left"]);
  d.task("choice", { inputs: { route }, after: route.left }, ({ route }) => {
    expectTypeOf(route).toEqualTypeOf<"left" | "right" | readonly ("left" | "right")[]>();
  });
  chain(count, route, route.right, [names]);

  const found = d.sensor("found", { every: "1s", giveUpAfter: "1.5h" }, () => Math.random() > 0.5 && "path");
  expectTypeOf(found).toEqualTypeOf<Ref<"path">>();

  const group = d.groupEach("group", { over: names }, (g, name) => ({
    size: g.task("size", { inputs: { name } }, ({ name }) => name.length),
  }));
  expectTypeOf(group.output.size).toEqualTypeOf<Ref<number[]>>();

  // @ts-expect-error There is no such arm.
  d.task("a", { after: route.middle });
  // @ts-expect-error The choice must be an arm.
  d.branch("b", { arms: ["left"] }, () => "middle");
  // @ts-expect-error An arm has no value.
  d.task("c", { inputs: { arm: route.left } }, () => {});
  // @ts-expect-error A number is not a list.
  each(count);
  // @ts-expect-error The body takes only the declared inputs.
  d.task("e", { inputs: { count } }, ({ total }) => total);
  // @ts-expect-error A duration has a unit.
  d.task("f", { timeout: "30" }, () => {});
  // @ts-expect-error There is no such option.
  d.task("g", { retrys: 1 }, () => {});
  // @ts-expect-error A teardown has its own rule.
  d.teardown("h", { rule: "all_done" }, () => {});
  // @ts-expect-error A short circuit answers true or false.
  d.shortCircuit("i", {}, () => 1);

  // Shared code that does not care about the params takes any scope.
  ((scope: Scope) => scope.task("shared"))(d);
});

expectTypeOf(typed).toEqualTypeOf<Dag<{ limit?: number | undefined; since?: string | undefined }>>();
expectTypeOf(asset<number>("file:///count")).toExtend<Asset>();

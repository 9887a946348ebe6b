import { asset } from "millrace";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import * as mini from "zod/mini";
import { z as z3 } from "zod/v3";
import { failureOf } from "../../src/runtimes/node/failure.js";
import { specOf } from "../../src/runtimes/node/spec.js";
import { declare, work } from "./support.js";

const spec = (options) => specOf(declare(work, options), "example.ts");

test("start and end are read in the DAG's zone", async () => {
  const { schedule } = await spec({ schedule: "@daily", timezone: "Asia/Tokyo", start: "2030-01-02" });
  expect(schedule).toMatchObject({ start: Date.parse("2030-01-01T15:00Z"), end: null });
});

test("params become the JSON Schema of what a trigger may pass", async () => {
  const { params } = await spec({
    params: z.object({
      since: z.coerce.date(),
      until: z.coerce.date().default(() => new Date()),
      size: z.string().transform(Number).default(3),
      big: z.coerce.bigint().default(1n),
    }),
  });
  expect(params).toMatchObject({
    required: ["since"],
    properties: { since: { type: "string" }, size: { type: "string" } },
  });
  expect((await spec({ params: mini.object({ name: mini.string() }) })).params.required).toEqual(["name"]);
});

test("a default that is computed is not frozen into the schema", async () => {
  const { params } = await spec({
    params: z.object({
      a: z.number().default(Math.random),
      b: z.number().default(2),
      c: z.string().default(() => new Date().toDateString()),
    }),
  });
  expect(Object.values(params.properties).map((property) => property.default)).toEqual([undefined, 2, undefined]);
});

test.each([
  ['The param "name" is required', { schedule: "@daily", params: z.object({ name: z.string() }) }],
  ['The param "name" is required', { schedule: asset("a"), params: z.object({ name: z.string() }) }],
  ["z.coerce.date()", { params: z.object({ day: z.date().optional() }) }],
  ["must be a z.object()", { params: z.string() }],
  ["needs zod 4", { params: z3.object({}) }],
  ["Mars/Olympus", { timezone: "Mars/Olympus" }],
  ["0 0 30 2 *", { schedule: "0 0 30 2 *" }],
])("refuses, saying: %s", async (message, options) => {
  await expect(spec(options)).rejects.toThrow(message);
});

describe("failureOf", () => {
  test("takes anything that is thrown", () => {
    const hostile = new Proxy({}, { get: () => JSON.parse("{") });
    expect(
      ["text", 7n, undefined, { code: 1 }, { message: "plain" }].map((thrown) => failureOf(thrown).message),
    ).toEqual(["text", "7n", "undefined", "{ code: 1 }", "plain"]);
    expect(failureOf(hostile).message).toContain("cannot be read");
  });

  test("keeps the class, the frames, causes and the members of an AggregateError", () => {
    class QuotaError extends Error {}
    const error = new QuotaError("outer\n    at quoted (elsewhere.js:1:1)", {
      cause: new AggregateError([new TypeError("a"), "b"]),
    });
    const failure = failureOf(error);
    expect(failure).toMatchObject({
      name: "QuotaError",
      cause: { message: "- TypeError: a\n- b", cause: { message: "a" } },
    });
    expect(failure.frames[0]).toMatchObject({ file: import.meta.filename, own: false });
  });

  test("is bounded, and masks before it cuts", () => {
    const error = new Error(`${"x".repeat(7996)}hunter2${"y".repeat(1e6)}`);
    error.cause = error;
    const text = JSON.stringify(failureOf(error, (part) => part.replaceAll("hunter2", "***")));
    expect(text.length).toBeLessThan(20_000);
    expect(text).toContain("x***y");
  });
});

import fc from "fast-check";
import { dag } from "millrace";
import { expect, test } from "vitest";
import { MAX_VALUE_BYTES } from "../../src/model/values.js";
import { decodeValue, displayValue, encodeValue } from "../../src/values/codec.js";

const roundTrip = (value) => decodeValue(encodeValue(value));

test("plain JSON is stored as plain JSON, and undefined as nothing", () => {
  const value = JSON.parse('{"rows":[1,2.5,null,true],"text":"a\\u0000b","__proto__":{"kept":1}}');
  expect(encodeValue(value)).toEqual({ encoding: "json", text: JSON.stringify(value) });
  expect(encodeValue(undefined)).toBeUndefined();
});

test("scenario 36: what JSON would change arrives unchanged, and can be shown", () => {
  const value = {
    nan: Number.NaN,
    zero: -0,
    big: 2n ** 70n,
    at: new Date("2024-03-10T07:30:00.123Z"),
    missing: undefined,
    map: new Map([[1n, "\0"]]),
    set: new Set([Number.POSITIVE_INFINITY]),
    bytes: Uint8Array.of(0, 255),
    buffer: Buffer.from("hi"),
    empty: Buffer.alloc(0),
  };
  expect(roundTrip(value)).toStrictEqual(value);
  expect(encodeValue(value).text).not.toContain("\0");
  expect(displayValue(encodeValue(value))).toEqual({
    nan: "NaN",
    zero: "-0",
    big: "1180591620717411303424n",
    at: "2024-03-10T07:30:00.123Z",
    missing: "undefined",
    map: { Map: [["1n", "\0"]] },
    set: { Set: ["Infinity"] },
    bytes: { Bytes: "AP8=" },
    buffer: { Bytes: "aGk=" },
    empty: { Bytes: "" },
  });
});

test("any data survives storage as UTF-8, and its display is JSON", () => {
  const key = fc.string().filter((name) => name !== "__proto__");
  const kinds = { withBigInt: true, withDate: true, withMap: true, withSet: true, withTypedArray: true };
  const property = fc.property(fc.anything({ ...kinds, key, stringUnit: "binary" }), (value) => {
    const stored = encodeValue([value]);
    expect(decodeValue({ ...stored, text: Buffer.from(stored.text).toString() })).toEqual([value]);
    expect(JSON.parse(JSON.stringify(displayValue(stored)))).toEqual(displayValue(stored));
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test("an integer from another language is shown unrounded", () => {
  const text = '[12345678901234567890, 1000000000000000000, 0.12345678901234568, "12345678901234567890"]';
  const shown = ["12345678901234567890n", 1e18, 0.12345678901234568, "12345678901234567890"];
  expect(displayValue({ encoding: "json", text })).toEqual(shown);
});

test("a cycle is kept, and shown", () => {
  const node = { name: "a", self: undefined };
  node.self = node;
  const copy = roundTrip(node);
  expect(copy.self).toBe(copy);
  expect(displayValue(encodeValue(node))).toEqual({ name: "a", self: "[Circular]" });
});

test("what cannot be stored is refused by its path", () => {
  class Client {}
  let reference: unknown;
  dag("refs", {}, (d) => {
    reference = d.task("one", () => 1);
  });
  expect(() => encodeValue({ rows: [{ parse() {} }] })).toThrow(/value\.rows\[0\]\.parse is a function.*saveFile/);
  expect(() => encodeValue({ client: new Client() })).toThrow("value.client is an instance of Client");
  expect(() => encodeValue([Promise.resolve()])).toThrow("value[0] is a promise (await it)");
  expect(() => encodeValue({ reference })).toThrow("value.reference is a Ref");
});

test("the limit counts bytes, and the refusal gives the size", () => {
  expect(encodeValue("x".repeat(MAX_VALUE_BYTES - 2)).text).toHaveLength(MAX_VALUE_BYTES);
  expect(() => encodeValue("é".repeat(3 * 2 ** 20))).toThrow(/is 6 MB .* limit of 4 MB.*saveFile/);
});

test("a value that would explode or overflow the stack is refused", () => {
  let doubling = [];
  let deep = [];
  for (let level = 0; level < 60; level++) doubling = [doubling, doubling];
  for (let level = 0; level < 100_000; level++) deep = [deep];
  expect(() => encodeValue(doubling)).toThrow("far over the limit");
  expect(() => encodeValue(deep)).toThrow("too deeply nested");
});

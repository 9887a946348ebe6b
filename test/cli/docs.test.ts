import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { generatedPages } from "../../scripts/references.js";

test.each([...generatedPages()])("%s is current (else run: npx tsx scripts/write-docs.ts)", (path, text) => {
  expect(readFileSync(path, "utf8")).toBe(text);
});

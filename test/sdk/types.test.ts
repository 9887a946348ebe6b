import { spawnSync } from "node:child_process";
import { createRequire } from "node:module";
import { join } from "node:path";
import { expect, test } from "vitest";

test("the examples and the type assertions compile", () => {
  const tsc = createRequire(import.meta.url).resolve("typescript/bin/tsc");
  const { stdout, status } = spawnSync(process.execPath, [tsc, "-p", join(import.meta.dirname, "types")]);
  expect({ output: String(stdout), status }).toEqual({ output: "", status: 0 });
});

// Builds all that the package ships. Each part does little when its sources have not changed.
import { execFile } from "node:child_process";
import { createRequire } from "node:module";
import { promisify } from "node:util";
import { buildUi } from "./build-ui.js";
import { compile } from "./compile.js";

const tsc = createRequire(import.meta.url).resolve("typescript/bin/tsc");

await Promise.all([
  compile(),
  buildUi(),
  promisify(execFile)(process.execPath, [tsc, "--project", "tsconfig.types.json"]),
]);

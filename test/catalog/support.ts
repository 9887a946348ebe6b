import { join } from "node:path";
import { onTestFinished } from "vitest";
import { createParser } from "../../src/runtimes/node/parse/parser.js";
import { tempFolder } from "../support/folders.js";

export const HEADER = 'import { chain, dag } from "millrace";';

/** `task` is the code of its one task's id. `before` becomes line 2. */
export const dagFile = (id, task = '"only"', before = "") =>
  `${HEADER}\n${before}\nexport const ${id} = dag("${id}", {}, (d) => { d.task(${task}, () => 1); });\n`;

/** A project whose DAG folder is `dags/`, and a parser for it. */
export function project(files, overrides = {}) {
  const home = tempFolder(files);
  const options = {
    dagsFolder: join(home, "dags"),
    cacheFolder: tempFolder(),
    environment: {},
    parseTimeoutMs: 60_000,
    ...overrides,
  };
  const parser = createParser(options);
  onTestFinished(() => parser.close());
  return { home, options, parser };
}

export const taskIds = (result) => result.error ?? result.dags.flatMap(({ tasks }) => tasks.map(({ id }) => id));

export const packageFiles = (name, code, folder = "node_modules") => ({
  [`${folder}/${name}/package.json`]: JSON.stringify({ name, type: "module", exports: { import: "./index.js" } }),
  [`${folder}/${name}/index.js`]: code,
});

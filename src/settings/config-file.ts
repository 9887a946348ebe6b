import { existsSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import type { Plugin } from "esbuild";
import { Refusal } from "../model/errors.js";
import { isRecord } from "../model/values.js";

export const CONFIG_FILE = "millrace.config.ts";
const MISNAMED = ["js", "mjs", "cjs", "mts"].map((extension) => `millrace.config.${extension}`);

/** The compiled file is imported from memory, where packages have to be named by where they are. */
const packagesByUrl: Plugin = {
  name: "packages-by-url",
  setup(build) {
    build.onResolve({ filter: /^[^./]/ }, async ({ path, pluginData, kind, resolveDir }) => {
      if (pluginData) return undefined;
      const found = await build.resolve(path, { kind, resolveDir, pluginData: true });
      return found.external || found.errors.length > 0
        ? found
        : { path: pathToFileURL(found.path).href, external: true };
    });
  },
};

async function importTypeScript(path: string, folder: string): Promise<{ default?: unknown }> {
  const { build } = await import("esbuild");
  const { outputFiles } = await build({
    entryPoints: [path],
    absWorkingDir: folder,
    bundle: true,
    write: false,
    format: "esm",
    platform: "node",
    target: "node20",
    logLevel: "silent",
    plugins: [packagesByUrl],
    define: {
      "import.meta.dirname": JSON.stringify(folder),
      "import.meta.url": JSON.stringify(pathToFileURL(path).href),
    },
  });
  return import(`data:text/javascript,${encodeURIComponent(outputFiles[0]?.text ?? "")}`);
}

/** What the folder's config file exports, or nothing if it has none. */
export async function readConfigFile(folder: string): Promise<Record<string, unknown>> {
  const path = join(folder, CONFIG_FILE);
  if (!existsSync(path)) {
    const misnamed = MISNAMED.find((name) => existsSync(join(folder, name)));
    if (misnamed) throw new Refusal("invalid", `${misnamed} would not be read. Rename it to ${CONFIG_FILE}.`);
    return {};
  }
  const { default: config } = await importTypeScript(path, folder).catch((error: Error) => {
    throw new Refusal("invalid", `${CONFIG_FILE} does not load: ${error.message}`);
  });
  if (!isRecord(config)) throw new Refusal("invalid", `${CONFIG_FILE} must export its settings: export default { … }`);
  return config;
}

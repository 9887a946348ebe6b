import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { type BuildOptions, build, type Plugin } from "esbuild";

const root = join(import.meta.dirname, "..");
/** Started often, so it is one file: loading its modules one by one takes as long as starting Node. */
const RUNNER = "src/runtimes/node/run/child.ts";

const keepLazyImports: Plugin = {
  name: "keep-lazy-imports",
  setup: (bundler) =>
    bundler.onResolve({ filter: /^\./ }, ({ kind, path, resolveDir }) =>
      kind === "dynamic-import"
        ? { path: `./${relative(join(root, dirname(RUNNER)), join(resolveDir, path))}`, external: true }
        : undefined,
    ),
};

/** Turns `src/` into `dist/`. Only changed files are replaced, each atomically, so running processes are undisturbed. */
export async function compile(): Promise<void> {
  const options = {
    absWorkingDir: root,
    outbase: "src",
    outdir: "dist",
    format: "esm",
    target: "node20",
    write: false,
  } satisfies BuildOptions;
  const builds = await Promise.all([
    build({ ...options, entryPoints: ["src/**/*.ts"] }),
    build({
      ...options,
      entryPoints: [RUNNER],
      bundle: true,
      platform: "node",
      packages: "external",
      plugins: [keepLazyImports],
    }),
  ]);
  const outputs = new Map(builds.flatMap(({ outputFiles }) => outputFiles.map(({ path, text }) => [path, text])));
  for (const [path, text] of outputs) {
    if (existsSync(path) && readFileSync(path, "utf8") === text) continue;
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(`${path}.${process.pid}`, text);
    renameSync(`${path}.${process.pid}`, path);
  }
}

import { createHash, randomUUID } from "node:crypto";
import { existsSync, mkdirSync, realpathSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import pLimit from "p-limit";
import { type Failure, type ImportError, isDiskFull } from "../../../model/errors.js";
import type { Bundle, Dependencies, ParseResult, Runtime, RuntimeOptions } from "../../runtime.js";
import { absoluteIn, CODE_FILE, MANIFEST_FILE, type Manifest, type Root } from "../layout.js";
import { ancestry, findPackage, packageFolders, rootOf } from "../packages.js";
import { linkPackages, unpackInto } from "../unpack.js";
import { CODE_LOADERS, type Compilation, compile } from "./bundler.js";
import type { Readings } from "./messages.js";
import type { Loaded } from "./parser-process.js";
import { ParserPool } from "./pool.js";

const IMPORTS_MILLRACE = /\b(?:from|import|require)\s*(?:\(\s*)?["'`]millrace(?:\/[\w-]+)?["'`]/;
/** So that a forgotten import is an error, and not a DAG that never appears. */
const EXPORTS_DAG = /^export (?:default|const \w+ =) dag\(/m;
const COMPILES_AT_ONCE = 4;
/** What npm, pnpm and Yarn write last when they install. */
const INSTALL_RECORDS = [".package-lock.json", ".modules.yaml", ".yarn-state.yml", ".yarn-integrity"];

const sorted = <T>(table: Record<string, T>): [string, T][] =>
  Object.entries(table).sort(([one], [other]) => (one < other ? -1 : 1));

/** The hash leaves out what the code computed, so a file that uses the clock keeps its version. */
function bundleOf(file: string, compilation: Compilation, readings: Readings): Bundle {
  const sources = { ...readings.pinned, ...compilation.sources };
  const hash = createHash("sha256").update(JSON.stringify([file, sorted(readings.findings), sorted(readings.digests)]));
  for (const [path, content] of sorted(sources)) hash.update(JSON.stringify([path, content.length])).update(content);
  const manifest: Manifest = { file, packages: compilation.packages, findings: readings.findings };
  const artifacts = { ...compilation.artifacts, [MANIFEST_FILE]: Buffer.from(JSON.stringify(manifest)) };
  return { hash: hash.digest("hex"), sources, artifacts };
}

function settingsOf(root: Root, file: string): string[] {
  return ancestry(dirname(absoluteIn(root, file)))
    .flatMap((folder) => [join(folder, "tsconfig.json"), join(folder, "package.json")])
    .filter(existsSync);
}

/** Where a cure for a failure may appear, outside the file's own sources. */
function remedies(root: Root, file: string, { packages, searched }: Compilation): string[] {
  const installs = Object.values(packages)
    .filter(({ name }) => name !== "millrace")
    .flatMap(({ name, importer }) => {
      const found = findPackage(root, name, importer);
      const folders = packageFolders(root, importer).filter((folder) => !found || found === join(folder, name));
      return folders.flatMap((folder) =>
        [`${name}/package.json`, ...INSTALL_RECORDS].map((path) => join(folder, path)),
      );
    });
  return [...searched, ...installs, ...settingsOf(root, file)];
}

function describe({ name, message, cause }: Failure): string {
  const hint = message.includes("'millrace' does not provide") ? '. Operators come from "millrace/operators".' : "";
  const text = name === "Error" ? message : `${name}: ${message}${hint}`;
  return cause ? `${text}\nCaused by: ${describe(cause)}` : text;
}

function importErrorOf(failure: Failure, file: string): ImportError {
  const frames = failure.frames?.filter((frame) => frame.own) ?? [];
  // The place where the bundle was unpacked means nothing to the author, and differs each time.
  const message = describe(failure).replace(/(?<=\s|^)\S+/g, (word) => (word.includes(CODE_FILE) ? file : word));
  return frames[0] ? { file: frames[0].file, line: frames[0].line, message, frames } : { file, message };
}

/** The parsing half of the Node runtime. */
export function createParser(options: RuntimeOptions): Pick<Runtime, "extensions" | "claims" | "parse" | "close"> {
  const { dagsFolder, cacheFolder } = options;
  const pool = new ParserPool(options);
  const compiling = pLimit(COMPILES_AT_ONCE);

  async function load(file: string, root: Root, compilation: Compilation): Promise<Loaded> {
    let folder: string | undefined;
    try {
      return await pool.load(() => {
        const draft = bundleOf(file, compilation, { findings: {}, pinned: {}, digests: {} });
        // A name is never used again, since a process would answer with the module that it has loaded under it.
        folder = join(linkPackages(draft, options), randomUUID());
        mkdirSync(folder);
        unpackInto(folder, draft, dagsFolder);
        return { folder, file, root, cacheFolder: realpathSync(cacheFolder) };
      });
    } finally {
      if (folder) rmSync(folder, { recursive: true, force: true });
    }
  }

  async function parse(file: string): Promise<ParseResult> {
    const root = rootOf(dagsFolder);
    const compilation = await compiling(() => compile(root, file, realpathSync(join(dagsFolder, file))));
    const own = [file, ...Object.keys(compilation.sources)].map((path) => absoluteIn(root, path));
    const settings = compilation.usesAliases.flatMap((module) => settingsOf(root, module));
    const dependenciesOf = (paths: string[], environment: string[]): Dependencies => ({
      paths: [...new Set([...own, ...settings, ...paths])].sort(),
      environment: environment.sort(),
    });
    if (compilation.error) {
      return { error: compilation.error, dependencies: dependenciesOf(remedies(root, file, compilation), []) };
    }

    const { result, paths, environment } = await load(file, root, compilation);
    if (result.failure) {
      const cures = remedies(root, file, { ...compilation, searched: paths });
      return { error: importErrorOf(result.failure, file), dependencies: dependenciesOf(cures, environment) };
    }
    const { dags, declaredIn, readings } = result;
    const bundle = bundleOf(file, compilation, readings);
    return { dags, declaredIn, bundle, dependencies: dependenciesOf(paths, environment) };
  }

  return {
    extensions: Object.keys(CODE_LOADERS),
    // Without its NULs a UTF-16 file is claimed too, and so gets an error that says how to save it.
    claims: (source) => IMPORTS_MILLRACE.test(source.replaceAll("\0", "")) || EXPORTS_DAG.test(source),
    async parse(file) {
      try {
        return await parse(file);
      } catch (error) {
        // That is no fault of the file, which is parsed again.
        if (isDiskFull(error)) throw error;
        const dependencies = { paths: [join(dagsFolder, file)], environment: [] };
        return { error: { file, message: (error as Error).message }, dependencies };
      }
    },
    close: () => pool.close(),
  };
}

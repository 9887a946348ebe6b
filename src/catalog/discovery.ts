import { type Dirent, readdirSync, readFileSync, realpathSync } from "node:fs";
import { extname, join } from "node:path";
import ignore, { type Ignore } from "ignore";
import { statsOf } from "../file-stats.js";
import type { Runtime } from "../runtimes/runtime.js";
import { cachedByFile } from "./file-cache.js";

export type Parser = Pick<Runtime, "extensions" | "claims" | "claimsBinary" | "parse">;

export interface Listing {
  /** What the DAG folder resolves to. Absent if it does not exist. */
  realFolder?: string;
  /** By path relative to the folder. */
  files: Map<string, Parser>;
  /** Absolute paths: a change to any of them may change the listing. */
  consulted: string[];
  /** The text of every ignore file. */
  rules: string;
  /** By prefix, why a folder could not be read. Its files are not gone. */
  unreadable: Map<string, string>;
}

/** With what ends a pattern in each: in Airflow's, a comment may follow one. */
const IGNORE_FILES = { ".airflowignore": /(?:#[^\r\n]*)?(?:[\r\n]+|$)/, ".millraceignore": /[\r\n]+/ };
const NEVER_DAGS = /^\.|^node_modules$|^__pycache__$|\.(test|spec)\.[^.]+$|\.d\.[cm]?ts$/;

type Rules = { prefix: string; matcher: Ignore }[];

/** As in Git, the last rule that matches decides, and an inner folder's rules come last. */
function isIgnored(rules: Rules, path: string): boolean {
  const verdicts = rules.map(({ prefix, matcher }) => matcher.test(path.slice(prefix.length)));
  return verdicts.findLast(({ ignored, unignored }) => ignored || unignored)?.ignored ?? false;
}

/** Answers a function that lists the files that may declare DAGs. It reads only those that changed since its last call. */
export function createFinder(dagsFolder: string, parsers: Parser[]): () => Listing {
  const parsersFor = (path: string): Parser[] => parsers.filter(({ extensions }) => extensions.includes(extname(path)));
  const claimant = cachedByFile((path) => {
    try {
      return parsersFor(path).find(
        (parser) => parser.claimsBinary?.(path) ?? parser.claims(readFileSync(path, "utf8")),
      );
    } catch {
      // Parsing it will tell the user what is wrong.
      return parsersFor(path)[0];
    }
  });

  return () => {
    const listing: Listing = { files: new Map(), consulted: [dagsFolder], rules: "", unreadable: new Map() };
    const visited = new Set<string>();
    const folders: { prefix: string; rules: Rules }[] = [{ prefix: "", rules: [] }];
    const linked: typeof folders = [];

    function consider(entry: Dirent, prefix: string, rules: Rules): void {
      const file = prefix + entry.name;
      const path = join(dagsFolder, file);
      if (NEVER_DAGS.test(entry.name) || (entry.isFile() && parsersFor(path).length === 0)) return;
      const stats = statsOf(path);
      if (isIgnored(rules, stats?.isDirectory() ? `${file}/` : file)) return;
      listing.consulted.push(path);
      if (stats?.isDirectory()) (entry.isSymbolicLink() ? linked : folders).push({ prefix: `${file}/`, rules });
      const parser = stats?.isFile() && parsersFor(path).length > 0 && claimant(path, stats);
      if (parser) listing.files.set(file, parser);
    }

    function visit(prefix: string, inherited: Rules): void {
      const folder = join(dagsFolder, prefix);
      const real = realpathSync.native(folder);
      if (visited.has(real)) return;
      visited.add(real);
      listing.realFolder ??= real;
      const entries = readdirSync(folder, { withFileTypes: true });
      const rules = [...inherited];
      for (const [file, separator] of Object.entries(IGNORE_FILES)) {
        if (!entries.some(({ name }) => name === file)) continue;
        listing.consulted.push(join(folder, file));
        const text = new TextDecoder().decode(readFileSync(join(folder, file)));
        listing.rules += `${prefix}\0${text}\0`;
        rules.push({ prefix, matcher: ignore({ ignorecase: false }).add(text.split(separator)) });
      }
      for (const entry of entries) consider(entry, prefix, rules);
    }

    // Links come last, so that a folder that can be reached both ways is known by its own name.
    for (let next = folders.pop(); next; next = folders.pop() ?? linked.pop()) {
      try {
        visit(next.prefix, next.rules);
      } catch (error) {
        const { code, message } = error as NodeJS.ErrnoException;
        if (code !== "ENOENT") listing.unreadable.set(next.prefix, message);
      }
    }
    return listing;
  };
}

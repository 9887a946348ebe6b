// What a Node bundle holds, in the store and unpacked. Stored bundles outlive upgrades, so this must stay readable.
import { readFileSync } from "node:fs";
import { isAbsolute, join, relative, sep } from "node:path";

export const CODE_FILE = "millrace-bundle.mjs";
export const MAP_FILE = "map.json";
export const MANIFEST_FILE = "manifest.json";
/** The key, for `Symbol.for`, of the global function that a bundle calls to learn where it is. */
export const PLACE_KEY = "millrace.place";

/** A name, and its type as `fs.Dirent` takes it. */
export type FolderEntry = [name: string, type: number];

/** What loading found at a path. With `pinned`, the file's content is among the bundle's sources. */
export type Finding =
  { kind: "missing" } | { kind: "file"; pinned?: true } | { kind: "folder"; entries?: FolderEntry[] };

/** Its paths are relative to the DAG folder, so it holds nothing of the machine that made it. */
export interface Manifest {
  file: string;
  /** By the name that the code imports: the package, and the module whose project has it. */
  packages: Record<string, { name: string; importer: string }>;
  findings: Record<string, Finding>;
}

/** The DAG folder as configured, which survives a swapped link, and what it resolves to now. */
export interface Root {
  given: string;
  real: string;
}

export interface UnpackedManifest extends Manifest {
  root: Root;
  /** Of each module, by path. */
  texts: Record<string, string>;
  /** The source map, as JSON. */
  map: string;
}

export const manifestIn = (folder: string): UnpackedManifest =>
  JSON.parse(readFileSync(join(folder, MANIFEST_FILE), "utf8"));

export const pinnedFile = (index: number): string => `pinned-${index}`;

export const leavesFolder = (path: string): boolean => path === ".." || path.startsWith("../") || isAbsolute(path);

export const portable = (from: string, path: string): string => relative(from, path).replaceAll(sep, "/");

export function absoluteIn(root: Root, path: string): string {
  return isAbsolute(path) ? path : join(leavesFolder(path) ? root.real : root.given, path);
}

export function relativeTo(root: Root, path: string): string {
  const inGiven = portable(root.given, path);
  return leavesFolder(inGiven) ? portable(root.real, path) : inGiven;
}

// Where a DAG's packages are. Nothing is cached, since they may be installed at any time.
import { existsSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { installed } from "../../installation.js";
import { absoluteIn, type Root } from "./layout.js";

/** A worker may have no DAG folder at all. */
export function rootOf(dagsFolder: string): Root {
  return { given: dagsFolder, real: existsSync(dagsFolder) ? realpathSync(dagsFolder) : dagsFolder };
}

/** The folder, and each one above it. */
export function ancestry(folder: string): string[] {
  const parent = dirname(folder);
  return parent === folder ? [folder] : [folder, ...ancestry(parent)];
}

/** Where a module's packages may be, the nearest first, on either side of a linked DAG folder. */
export function packageFolders(root: Root, importer: string): string[] {
  const sides = [absoluteIn(root, importer), join(root.real, importer)].map((file) => ancestry(dirname(file)));
  const byDistance = sides.flatMap((side) => [...side.entries()]).sort(([near], [far]) => near - far);
  return [...new Set(byDistance.map(([, folder]) => join(folder, "node_modules")))];
}

export function findPackage(root: Root, name: string, importer: string): string | undefined {
  if (name === "millrace") return installed();
  const ours = name === "zod" ? ancestry(installed()).map((folder) => join(folder, "node_modules")) : [];
  return [...packageFolders(root, importer), ...ours].map((folder) => join(folder, name)).find(existsSync);
}

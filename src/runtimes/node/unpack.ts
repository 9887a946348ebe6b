import { existsSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Bundle } from "../runtime.js";
import { MANIFEST_FILE, type Manifest, pinnedFile, SOURCES_FILE, type UnpackedManifest } from "./layout.js";
import { findPackage, packageFolders, rootOf } from "./packages.js";

type Links = [path: string, target: string | undefined][];

const CODE_FOLDER = "code";
const decoder = new TextDecoder();

/** Packages are linked in, so that Node resolves them by its own rules, as they are installed on this machine. */
function plan(bundle: Bundle, dagsFolder: string): { manifest: UnpackedManifest; links: Links } {
  const stored: Manifest = JSON.parse(decoder.decode(bundle.artifacts[MANIFEST_FILE]));
  const root = rootOf(dagsFolder);
  const links: Links = Object.entries(stored.packages).map(([alias, { name, importer }]) => [
    join(CODE_FOLDER, "node_modules", alias),
    findPackage(root, name, importer),
  ]);
  // For imports whose name is computed.
  links.push(["node_modules", packageFolders(root, stored.file).find(existsSync)]);
  return { manifest: { ...stored, root }, links };
}

/** Writes the bundle into an empty folder. Answers what `loadDags` takes. */
export function unpackInto(folder: string, bundle: Bundle, dagsFolder: string): string {
  const { manifest, links } = plan(bundle, dagsFolder);
  const code = join(folder, CODE_FOLDER);
  const pinned = Object.entries(manifest.findings).flatMap(([path, finding], index) =>
    finding.kind === "file" && finding.pinned ? [[pinnedFile(index), bundle.sources[path]] as const] : [],
  );
  const texts = Object.entries(bundle.sources)
    .filter(([path]) => /\.[cm]?[jt]sx?$/.test(path))
    .map(([path, content]) => [path, decoder.decode(content)]);
  const files = {
    ...bundle.artifacts,
    ...Object.fromEntries(pinned),
    [SOURCES_FILE]: JSON.stringify(Object.fromEntries(texts)),
    [MANIFEST_FILE]: JSON.stringify(manifest),
  };
  mkdirSync(code, { recursive: true });
  for (const [name, content] of Object.entries(files)) writeFileSync(join(code, name), content);
  for (const [path, target] of links) {
    if (!target) continue;
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    symlinkSync(target, join(folder, path), "junction");
  }
  return code;
}

/** A cleaner of temporary files may have removed the folder, or emptied it. */
export const isUnpacked = (code: string): boolean => existsSync(join(code, MANIFEST_FILE));

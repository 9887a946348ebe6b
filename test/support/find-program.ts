import { existsSync, readdirSync } from "node:fs";
import { delimiter, join } from "node:path";

const POSTGRES = "/usr/lib/postgresql";
const folders = [
  join(import.meta.dirname, "../../.venv/bin"),
  ...(existsSync(POSTGRES) ? readdirSync(POSTGRES).map((version) => join(POSTGRES, version, "bin")) : []).reverse(),
  ...(process.env.PATH ?? "").split(delimiter),
  join(import.meta.dirname, "../../.tools/bin"),
  "/usr/sbin",
];

export function findProgram(name: string): string | undefined {
  return folders.map((folder) => join(folder, name)).find(existsSync);
}

export function requireProgram(name: string): string {
  const path = findProgram(name);
  if (!path) throw new Error(`Not installed: ${name}`);
  return path;
}

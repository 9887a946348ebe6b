import { existsSync, readdirSync } from "node:fs";
import { delimiter, join } from "node:path";
import { describe, test } from "vitest";

const POSTGRES = "/usr/lib/postgresql";
const folders = [
  join(import.meta.dirname, "../../.venv/bin"),
  ...(existsSync(POSTGRES) ? readdirSync(POSTGRES).map((version) => join(POSTGRES, version, "bin")) : []).reverse(),
  ...(process.env.PATH ?? "").split(delimiter),
  "/usr/sbin",
];

export function findProgram(name: string): string | undefined {
  return folders.map((folder) => join(folder, name)).find(existsSync);
}

/** A suite that needs outside programs, whose paths it gets. Without one it is skipped by name; in CI it fails. */
export function describeWith(programs: string[], title: string, suite: (...paths: string[]) => void): void {
  const missing = programs.filter((name) => !findProgram(name)).join(", ");
  if (!missing) {
    describe(title, () => suite(...programs.map((name) => findProgram(name) as string)));
  } else {
    test.runIf(process.env.CI === "true")(`${title} (needs ${missing})`, () => {
      throw new Error(`Not installed: ${missing}`);
    });
  }
}

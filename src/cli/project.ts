// The project in the current folder: its settings, its home and its DAG folder.
import { existsSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { openPlatform, type Platform } from "../engine/platform.js";
import { Refusal } from "../model/errors.js";
import { ancestry } from "../runtimes/node/packages.js";
import type { Runtime, RuntimeOptions } from "../runtimes/runtime.js";
import {
  databaseLocation,
  loadSettings,
  misspeltVariables,
  type SettingSources,
  taskEnvironment,
} from "../settings/load.js";
import type { Settings } from "../settings/schema.js";
import type { Globals } from "./session.js";
import { note } from "./terminal/text.js";
import { UsageError } from "./usage.js";

let scratch: string | undefined;

/** Removed when the command ends. The home's cache is the server's, which empties it when it starts. */
export function scratchFolder(): string {
  if (!scratch) {
    const folder = realpathSync(mkdtempSync(join(tmpdir(), "millrace-")));
    process.once("exit", () => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
    scratch = folder;
  }
  return scratch;
}

/** A project's subfolder would otherwise pass for a new project, and get a home that the server never reads. */
function refuseSubfolder(settings: Settings): void {
  if (hasStore(settings) || existsSync(settings.dagsFolder)) return;
  const has = (folder: string, name: string): boolean => existsSync(join(folder, name));
  const project = ancestry(dirname(process.cwd())).find((folder) => has(folder, "dags") && has(folder, ".millrace"));
  if (project && settings.home === resolve(".millrace"))
    throw new Refusal("not_found", `This folder is inside the project ${project}. Run the command there.`);
}

export async function projectSettings(globals: Globals, flags: SettingSources["flags"] = {}): Promise<Settings> {
  for (const warning of misspeltVariables(process.env)) note(warning);
  const settings = await loadSettings({ flags: { home: globals.home, dagsFolder: globals.dagsFolder, ...flags } });
  refuseSubfolder(settings);
  return settings;
}

/** For a command that only makes sense here. `MILLRACE_URL` may be set for other commands, so only `--url` is wrong. */
export function refuseUrl({ url }: Globals, command: string): void {
  if (url) throw new UsageError(`"${command}" works on this machine's files, and takes no --url.`);
}

/** Where `standalone` leaves its URL, which its flags may have chosen, for the links that other commands print. */
export const urlFile = ({ home }: Settings): string => join(home, "url");

export const hasStore = (settings: Settings): boolean =>
  settings.databaseUrl !== undefined || existsSync(databaseLocation(settings));

export function requireStore(settings: Settings): void {
  if (hasStore(settings)) return;
  throw new Refusal(
    "not_found",
    `There is no Millrace database in ${settings.home}. Go to the project's folder, or set MILLRACE_HOME.`,
  );
}

export const noDagFolder = ({ dagsFolder }: Settings): string =>
  `The DAG folder ${dagsFolder} does not exist. Go to the project's folder, set MILLRACE_DAGS_FOLDER, or start a project with: millrace init`;

export function requireDagFolder(settings: Settings): void {
  if (!existsSync(settings.dagsFolder)) throw new Refusal("not_found", noDagFolder(settings));
}

/** Where there is no home, it reads as an empty one and none is made. */
export async function openForReading(settings: Settings): Promise<Platform> {
  if (hasStore(settings)) return openPlatform(settings);
  return { ...(await openPlatform({ ...settings, home: scratchFolder(), databaseUrl: "sqlite::memory:" })), settings };
}

interface LazyPlatform {
  live(): Promise<Platform>;
  secrets: NonNullable<RuntimeOptions["secrets"]>;
  close(): Promise<void>;
}

/** Opens the platform for reading when it is first asked for, since many DAGs need nothing of it. */
export function openLazily(settings: Settings): LazyPlatform {
  let platform: Promise<Platform> | undefined;
  const live = (): Promise<Platform> => (platform ??= openForReading(settings));
  return {
    live,
    secrets: {
      variable: async (key) => (await live()).secrets.variable(key),
      connection: async (id) => (await live()).secrets.connection(id),
    },
    close: async () => (await platform)?.close(),
  };
}

export async function withRuntimes<T>(
  settings: Settings,
  work: (runtimes: Runtime[]) => Promise<T>,
  options: Partial<RuntimeOptions> = {},
): Promise<T> {
  const { createRuntimes } = await import("../runtimes/all.js");
  const runtimes = createRuntimes({
    dagsFolder: settings.dagsFolder,
    cacheFolder: scratchFolder(),
    environment: taskEnvironment(process.env),
    parseTimeoutMs: settings.parseTimeout,
    python: settings.python,
    loadBundle: () => Promise.reject(new Error("This command runs no tasks.")),
    ...options,
  });
  try {
    return await work(runtimes);
  } finally {
    await Promise.all(runtimes.map((runtime) => runtime.close()));
  }
}

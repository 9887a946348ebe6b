import { mkdirSync } from "node:fs";
import { join } from "node:path";
import type { Changes } from "../model/changes.js";
import type { Submit } from "../model/commands.js";
import { submitThroughInbox } from "../scheduler/client.js";
import { fileHints, type Hints } from "../scheduler/hints.js";
import type { Scheduler, SchedulerOptions } from "../scheduler/scheduler.js";
import { createFiles, type Files } from "../services/files.js";
import { createLogs, type Logs } from "../services/logs.js";
import { openCipher } from "../services/secrets/cipher.js";
import { createSecrets, type Secrets } from "../services/secrets/secrets.js";
import type { Environment } from "../settings/load.js";
import type { Settings } from "../settings/schema.js";
import type { Cipher } from "../store/cipher.js";
import type { Database } from "../store/database.js";
import { openDatabase } from "../store/open.js";

/** An installation's store and services, as any of its processes has them. */
export interface Platform {
  settings: Settings;
  environment: Environment;
  database: Database;
  cipher: Cipher;
  logs: Logs;
  files: Files;
  secrets: Secrets;
  hints: Hints;
  /** Works with a scheduler in this process, in another, or with none. */
  submit: Submit;
  /** Called after each commit of a scheduler in this process. Answers a function that ends the calls. */
  onChange(listener: (changes: Changes) => void): () => void;
  /** Starts a scheduler under a lease that was just taken. With an executor, it takes this process's commands. */
  schedule(options: Pick<SchedulerOptions, "epoch" | "executor">): Promise<Scheduler>;
  close(): Promise<void>;
}

export function publicUrl({ baseUrl, host, port }: Settings): string {
  const reachable = host === "0.0.0.0" || host === "::" ? "localhost" : host;
  return baseUrl ?? `http://${reachable.includes(":") ? `[${reachable}]` : reachable}:${port}`;
}

/** Opens the home, making it and bringing its database up to date as needed. */
export async function openPlatform(settings: Settings, environment: Environment = process.env): Promise<Platform> {
  const { home, databaseUrl } = settings;
  mkdirSync(home, { recursive: true, mode: 0o700 });
  const database = await openDatabase(databaseUrl?.replace(/^sqlite:(\/\/)?/, "") ?? join(home, "millrace.db"));
  const cipher = openCipher({ home, keys: settings.secretKey });
  const logs = createLogs(join(home, "logs"));
  const files = createFiles(join(home, "files"));
  const hints = fileHints(join(home, "wake"));
  const listeners = new Set<(changes: Changes) => void>();
  let local: Scheduler | undefined;

  async function removeTraces(runKeys: number[]): Promise<void> {
    for (const key of runKeys) await Promise.all([logs.removeRun(key), files.removeRun(key)]);
  }

  function announce(changes: Changes): void {
    if (changes.removedRuns.length > 0) removeTraces(changes.removedRuns).catch((error) => process.emitWarning(error));
    for (const listener of listeners) listener(changes);
  }

  const schedule: Platform["schedule"] = async (options) => {
    const { Scheduler } = await import("../scheduler/scheduler.js");
    const { parallelism, queues, alerts } = settings;
    const limits = { parallelism, queues, alerts, trial: false };
    const scheduler = new Scheduler({
      ...options,
      ...limits,
      database,
      cipher,
      logs,
      baseUrl: () => publicUrl(settings),
    });
    if (options.executor) local = scheduler;
    return scheduler.on("commit", announce);
  };
  const submitElsewhere = submitThroughInbox(database, hints, (epoch) => schedule({ epoch }));

  return {
    settings,
    environment,
    database,
    cipher,
    logs,
    files,
    hints,
    secrets: createSecrets({ database, cipher, environment, backend: settings.secrets }),
    submit: (name, input) => (local && !local.stopped ? local.submit : submitElsewhere)(name, input),
    onChange(listener) {
      listeners.add(listener);
      return () => listeners.delete(listener);
    },
    schedule,
    close: () => database.close(),
  };
}

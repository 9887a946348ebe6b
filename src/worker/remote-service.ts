// The task-facing service, logs and bundles, as a worker has them: through the API, with one attempt's ticket.
import { randomUUID } from "node:crypto";
import { createWriteStream } from "node:fs";
import { mkdir, rm } from "node:fs/promises";
import { basename, join } from "node:path";
import { pipeline } from "node:stream/promises";
import type { Details } from "../model/records.js";
import type { StoredFile } from "../model/values.js";
import type { Bundle, LogWriter, TaskService } from "../runtimes/runtime.js";
import { checkScratchFile } from "../services/files.js";
import { shippedLog } from "../services/shipped-log.js";
import type { WorkerApi } from "./api.js";

/** A call may wait for a scheduler to take over. */
const CALL_MS = 150_000;
const TRANSFER_MS = 6 * 3_600_000;

export interface Line {
  api: WorkerApi;
  ticket: string;
  /** Aborted once nothing that the attempt says would be heard. */
  signal: AbortSignal;
}

/** Files that it opens are put under `folder()`. Every other method is passed on by its name. */
export function remoteService(
  { api, ...line }: Line,
  { folder, describe }: { folder(): string; describe(details: Details): void },
): TaskService {
  const own: Partial<TaskService> = {
    describe,
    async saveFile(name, path) {
      try {
        await checkScratchFile(name, path);
        const request = { path: `save-file?${new URLSearchParams({ name })}`, file: path };
        return await api.call<StoredFile>({ ...line, ...request, timeoutMs: TRANSFER_MS });
      } finally {
        await rm(path, { recursive: true, force: true });
      }
    },
    async openFile({ key }) {
      const parent = join(folder(), randomUUID());
      const path = join(parent, basename(key));
      await mkdir(parent, { recursive: true });
      await api.send({ ...line, path: "open-file", body: { key }, timeoutMs: TRANSFER_MS }, (response) =>
        pipeline(response, createWriteStream(path)),
      );
      return path;
    },
  };
  const passOn =
    (method: string) =>
    async (...parameters: unknown[]): Promise<unknown> => {
      // A list would turn an argument that was left out into null.
      const body = { id: randomUUID(), method, parameters: parameters.map((value) => ({ value })) };
      return (await api.call<{ result: unknown }>({ ...line, path: "call", body, timeoutMs: CALL_MS })).result;
    };
  return new Proxy(own, {
    get: (_, method) =>
      Reflect.get(own, method) ?? (typeof method === "string" && method !== "then" ? passOn(method) : undefined),
  }) as TaskService;
}

export function remoteLog({ api, ...line }: Line): Required<LogWriter> {
  return shippedLog(() => "a task's log", {
    size: () => api.call({ ...line, path: "log-size" }),
    append: (offset, lines) => api.call({ ...line, path: `log?offset=${offset}`, body: lines }),
  });
}

export async function remoteBundle({ api, ...line }: Line, hash: string): Promise<Bundle> {
  type Encoded = Record<string, string>;
  const { sources, artifacts } = await api.call<Record<"sources" | "artifacts", Encoded>>({ ...line, path: "bundle" });
  const decoded = (files: Encoded): Bundle["sources"] =>
    Object.fromEntries(Object.entries(files).map(([path, text]) => [path, Buffer.from(text, "base64")]));
  return { hash, sources: decoded(sources), artifacts: decoded(artifacts) };
}

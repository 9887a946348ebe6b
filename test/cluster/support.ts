import { afterAll, beforeAll, onTestFinished } from "vitest";
import { createClient } from "../../src/api/client.js";
import { serve } from "../../src/api/server.js";
import { openPlatform, type Platform } from "../../src/engine/platform.js";
import { issueToken } from "../../src/services/access/tokens.js";
import { ensureAdmin } from "../../src/services/access/users.js";
import { loadSettings } from "../../src/settings/load.js";
import { tempFolder } from "../support/folders.js";

export const SECRET_KEY = "a made-up key for the tests";

/** One server for a whole suite. */
export function shared<Server extends { stop(): unknown }>(start: () => Promise<Server>): Server {
  const server = {} as Server;
  beforeAll(async () => void Object.assign(server, await start()));
  afterAll(() => server.stop?.());
  return server;
}

/** What a process on another machine has: the same settings, and a home of its own. */
export async function otherMachine(flags: Record<string, unknown>) {
  const platform = await openPlatform(
    await loadSettings({ flags: { port: 0, ...flags }, environment: {}, folder: tempFolder() }),
    {},
  );
  onTestFinished(() => platform.close());
  return platform;
}

export async function serveApi(platform: Platform) {
  const server = await serve(platform);
  let closed: Promise<void> | undefined;
  const close = () => (closed ??= server.close());
  onTestFinished(close);
  await ensureAdmin(platform);
  const { token } = await issueToken(platform.database, { username: "admin", kind: "api" });
  return { ...createClient({ baseUrl: server.url, token }), url: server.url, close };
}

export const dagsWith = (source: string) => ({
  "main.ts": `
    import { existsSync, readFileSync, writeFileSync } from "node:fs";
    import { setTimeout as sleep } from "node:timers/promises";
    import { dag, each } from "millrace";
    import { z } from "zod";
    const waitFor = async (path) => { while (!existsSync(path)) await sleep(20); };
    ${source}`,
});

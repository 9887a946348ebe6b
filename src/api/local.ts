import { userInfo } from "node:os";
import { type Platform, publicUrl } from "../engine/platform.js";
import { createApp } from "./app.js";
import { type Client, createClient } from "./client.js";

function systemUser(): string {
  try {
    return userInfo().username;
  } catch {
    // A container may run as a user who has no name.
    return `uid ${process.getuid?.()}`;
  }
}

/** Calls the handlers in this process as an admin: whoever can open the database can change it anyway. */
export function localClient(platform: Platform): Client {
  const answer = createApp(platform);
  const trusted = { username: systemUser(), role: "admin", grants: null } as const;
  return createClient({
    baseUrl: publicUrl(platform.settings),
    fetch: (url, init) => answer(new Request(url, init), { trusted }),
  });
}

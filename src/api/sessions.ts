import { setCookie } from "hono/cookie";
import type { CookieOptions } from "hono/utils/cookie";
import { type Platform, publicUrl } from "../engine/platform.js";
import { verifyPassword } from "../services/access/passwords.js";
import { SignInThrottle, Throttled } from "../services/access/throttle.js";
import { issueToken, LIFETIME_MS } from "../services/access/tokens.js";
import { requireUser } from "../services/access/users.js";
import { findUser } from "../store/users.js";
import { HttpError } from "./errors.js";
import { addressOf, basePathOf, SESSION_COOKIE } from "./guard.js";
import type { Call } from "./route.js";

const throttles = new WeakMap<Platform, SignInThrottle>();

export async function checkPassword({ platform, http }: Call, username: string, password: string): Promise<boolean> {
  const throttle = throttles.get(platform) ?? new SignInThrottle();
  throttles.set(platform, throttle);
  const verify = async (): Promise<boolean> =>
    verifyPassword(password, (await findUser(platform.database, { username }))?.passwordHash);
  return throttle.attempt(addressOf(platform, http), username, verify).catch((error) => {
    throw error instanceof Throttled
      ? new HttpError(429, error.message, { "retry-after": String(error.retryAfterSeconds) })
      : error;
  });
}

/** Lax, so that a link in an alert opens signed in. Nothing that changes anything answers a GET. */
export const cookieOptions = (platform: Platform): CookieOptions => ({
  httpOnly: true,
  sameSite: "Lax",
  secure: publicUrl(platform.settings).startsWith("https:"),
  path: basePathOf(platform) || "/",
});

export async function startSession({ platform, http }: Call, username: string): Promise<void> {
  const { token } = await issueToken(platform.database, { username, kind: "session" });
  setCookie(http, SESSION_COOKIE, token, { ...cookieOptions(platform), maxAge: LIFETIME_MS.session / 1000 });
}

/** A link that signs the user in once, within 15 minutes. */
export async function signInLink({ database, settings }: Platform, username: string): Promise<string> {
  await requireUser(database, username);
  const { token } = await issueToken(database, { username, kind: "link" });
  return `${publicUrl(settings)}/auth/link?token=${token}`;
}

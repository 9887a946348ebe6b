import { deleteCookie, getCookie, setCookie } from "hono/cookie";
import * as z from "zod";
import { publicUrl } from "../../engine/platform.js";
import { Refusal } from "../../model/errors.js";
import type { Checks } from "../../services/access/oidc.js";
import { holderOf, issueToken, redeemLink, revokeToken } from "../../services/access/tokens.js";
import { admitIdentity } from "../../services/access/users.js";
import { HttpError, invalid, notFound } from "../errors.js";
import { flag, optionalWords, text, words } from "../fields.js";
import { addressOf, basePathOf, bearerOf, SESSION_COOKIE } from "../guard.js";
import { type Call, route } from "../route.js";
import { checkPassword, cookieOptions, startSession } from "../sessions.js";

const OIDC_COOKIE = "millrace_oidc";
const OIDC_PATIENCE_SECONDS = 600;

const Credentials = z.object({ username: words, password: words });

function auditSignIn(call: Call, username: string, method: string): void {
  call.audit({ owner: username, extra: { method, address: addressOf(call.platform, call.http) } });
}

async function signIn(call: Call<unknown, unknown, z.output<typeof Credentials>>): Promise<string> {
  const { username, password } = call.body;
  if (!(await checkPassword(call, username, password))) throw new HttpError(401, "Invalid credentials");
  auditSignIn(call, username, "password");
  return username;
}

/** Only a path within Millrace is followed. */
function redirect({ http, platform }: Call, next = "/"): Response {
  const path = /^\/(?!\/)[\x21-\x5b\x5d-\x7e]*$/.test(next) ? next : "/";
  return http.redirect(`${basePathOf(platform)}${path}`, 303);
}

/** A browser that is turned away lands on the sign-in page, with the reason. */
async function orSignInPage(call: Call, work: () => Promise<Response>): Promise<Response> {
  return work().catch((error) => {
    if (!(error instanceof Refusal)) throw error;
    return redirect(call, `/login?${new URLSearchParams({ error: error.message })}`);
  });
}

function callbackOf({ platform: { settings } }: Call): string {
  if (!settings.oidcIssuer) throw notFound("Sign-in through OIDC is not set up.");
  return `${publicUrl(settings)}/auth/oidc/callback`;
}

const check = text.min(1);
const Kept = z.object({
  checks: z.object({ pkceCodeVerifier: check, expectedState: check, expectedNonce: check }),
  next: optionalWords,
});

function keptFrom(cookie = ""): { checks: Checks; next?: string } {
  try {
    return Kept.parse(JSON.parse(cookie));
  } catch {
    throw invalid("That sign-in did not start in this browser, or took too long. Try again.");
  }
}

export const routes = [
  route("POST /auth/token", {
    name: "create_login_token",
    summary: "Exchange a password for a bearer token that lasts 24 hours",
    access: "public",
    body: Credentials,
    status: 201,
    response: z.object({ access_token: text }),
    async handle(call) {
      const { token } = await issueToken(call.platform.database, { username: await signIn(call), kind: "login" });
      return { access_token: token };
    },
  }),
  route("GET /auth/methods", {
    name: "get_sign_in_methods",
    summary: "Say whether OIDC is offered beside passwords",
    access: "public",
    response: z.object({ oidc: flag }),
    handle: async ({ platform }) => ({ oidc: platform.settings.oidcIssuer !== undefined }),
  }),
  route("POST /auth/login", {
    name: "sign_in",
    summary: "Start a browser's session",
    access: "public",
    body: Credentials,
    handle: async (call) => startSession(call, await signIn(call)),
  }),
  route("POST /auth/logout", {
    name: "sign_out",
    summary: "End this session, or revoke this token",
    access: "read",
    async handle({ platform, http }) {
      await revokeToken(platform.database, bearerOf(http) ?? getCookie(http, SESSION_COOKIE) ?? "");
      deleteCookie(http, SESSION_COOKIE, cookieOptions(platform));
    },
  }),
  route("GET /auth/link", {
    name: "sign_in_by_link",
    summary: "Use a one-time sign-in link",
    access: "public",
    query: { token: words, next: optionalWords },
    media: "text/html",
    handle: (call) =>
      orSignInPage(call, async () => {
        const { database } = call.platform;
        // A HEAD comes from something that checks links, not from a person.
        const username = call.http.req.raw.method === "GET" && (await redeemLink(database, call.query.token));
        if (username) {
          await startSession(call, username);
          auditSignIn(call, username, "link");
        } else if (!(await holderOf(database, getCookie(call.http, SESSION_COOKIE) ?? ""))) {
          throw invalid("That link has been used or has expired.");
        }
        return redirect(call, call.query.next);
      }),
  }),
  route("GET /auth/oidc/login", {
    name: "begin_oidc_sign_in",
    summary: "Go to the identity provider",
    access: "public",
    query: { next: optionalWords },
    media: "text/html",
    handle: (call) =>
      orSignInPage(call, async () => {
        const { platform, http, query } = call;
        const callback = callbackOf(call);
        const { url, checks } = await (await import("../../services/access/oidc.js")).beginSignIn(
          platform.settings,
          callback,
        );
        const kept = JSON.stringify({ checks, next: query.next });
        setCookie(http, OIDC_COOKIE, kept, { ...cookieOptions(platform), maxAge: OIDC_PATIENCE_SECONDS });
        return http.redirect(url, 303);
      }),
  }),
  route("GET /auth/oidc/callback", {
    name: "sign_in_by_oidc",
    summary: "Come back from the identity provider",
    access: "public",
    anyQuery: true,
    media: "text/html",
    handle: (call) =>
      orSignInPage(call, async () => {
        const { platform, http } = call;
        const callback = callbackOf(call);
        const { checks, next } = keptFrom(deleteCookie(http, OIDC_COOKIE, cookieOptions(platform)));
        const answer = new URL(`${callback}${new URL(http.req.url).search}`);
        const person = await (await import("../../services/access/oidc.js")).finishSignIn(
          platform.settings,
          answer,
          checks,
        );
        const managed = Object.keys(platform.settings.oidcRoles).length > 0;
        const user = await admitIdentity(platform.database, { ...person, managed });
        await startSession(call, user.username);
        auditSignIn(call, user.username, `oidc, as ${user.role}`);
        return redirect(call, next);
      }),
  }),
];

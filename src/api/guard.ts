// Who is asking, and whether they may.
import type { Context } from "hono";
import { getCookie } from "hono/cookie";
import { type Platform, publicUrl } from "../engine/platform.js";
import type { Principal } from "../model/access.js";
import { may, type Permission } from "../services/access/permissions.js";
import { holderOf } from "../services/access/tokens.js";
import { forbidden, HttpError } from "./errors.js";
import type { Caller } from "./route.js";

export const SESSION_COOKIE = "millrace_session";
/** As a DAG or run id, all of them. */
export const EVERY = "~";

/** What comes with a request. One from the network cannot set it. */
export interface Bindings {
  trusted?: Principal;
  incoming?: { socket: { remoteAddress?: string } };
}

/** For public routes. Its grants reach no DAG. */
export const NOBODY: Caller = {
  principal: { username: "", role: "viewer", grants: [] },
  via: "rest_api",
  recheck: async () => undefined,
};

export const bearerOf = (http: Context): string | undefined =>
  /^Bearer +(\S+)$/i.exec(http.req.header("authorization") ?? "")?.[1];

export async function identify({ database }: Platform, http: Context): Promise<Caller> {
  const { trusted } = (http.env ?? {}) as Bindings;
  if (trusted) return { principal: trusted, via: "cli", recheck: async () => trusted };
  const bearer = bearerOf(http);
  const token = bearer ?? getCookie(http, SESSION_COOKIE);
  const recheck = async (): Promise<Principal | undefined> => (token ? holderOf(database, token) : undefined);
  const principal = await recheck();
  if (principal) return { principal, via: bearer ? "rest_api" : "ui", recheck };
  if (bearer) throw forbidden("Invalid token: it is unknown, has expired or was revoked.");
  throw new HttpError(401, "Not authenticated", { "www-authenticate": "Bearer" });
}

export function demand(principal: Principal, permission: Permission, dagId?: string): void {
  if (may(principal, permission, dagId)) return;
  const { username, role } = principal;
  if (permission === "admin" || permission === "operate") {
    throw forbidden(
      `This needs the role ${permission === "admin" ? "admin" : "op or admin"}, and "${username}" is a ${role}.`,
    );
  }
  const verb = permission === "read" ? "read" : "change";
  throw forbidden(`"${username}" may not ${verb} ${dagId === undefined ? "DAGs" : `the DAG "${dagId}"`}.`);
}

/** Browsers say where a request comes from. Other clients say nothing, and hold no cookie that a page could borrow. */
export function refuseCrossSite({ settings }: Platform, http: Context): void {
  const site = http.req.header("sec-fetch-site");
  const origin = http.req.header("origin");
  const isOwn = (): boolean =>
    origin === undefined ||
    origin === new URL(publicUrl(settings)).origin ||
    URL.parse(origin)?.host === (http.req.header("host") ?? "");
  if (site ? site === "same-origin" || site === "none" : isOwn()) return;
  throw forbidden("A request from another site is refused. Behind a proxy, set baseUrl to the address in the browser.");
}

/** Each trusted proxy appends the address that it heard from. Anything before those is the client's own word. */
export function addressOf({ settings }: Platform, http: Context): string {
  const forwarded = http.req.header("x-forwarded-for")?.split(",") ?? [];
  const hops = [...forwarded, (http.env as Bindings | undefined)?.incoming?.socket.remoteAddress ?? ""];
  return (hops.at(-1 - settings.trustedProxies) ?? hops[0] ?? "").trim();
}

export const basePathOf = ({ settings }: Platform): string => new URL(publicUrl(settings)).pathname.replace(/\/$/, "");

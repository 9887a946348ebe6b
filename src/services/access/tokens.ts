// A token is random text, of which only a hash is stored. It is looked up on each request, so revoking is immediate.
import { hash, randomBytes } from "node:crypto";
import type { Principal, TokenKind } from "../../model/access.js";
import type { Database } from "../../store/database.js";
import { findTokenHolder, insertToken, removeTokens, type TokenRow } from "../../store/users.js";

const MINUTE_MS = 60_000;
const DAY_MS = 24 * 60 * MINUTE_MS;
export const LIFETIME_MS = { login: DAY_MS, session: 7 * DAY_MS, link: 15 * MINUTE_MS };

const hashOf = (token: string): string => hash("sha256", token, "base64url");
const isLive = (expiresAt: number | null): boolean => expiresAt === null || expiresAt > Date.now();

export async function issueToken(
  database: Database,
  request: { username: string; kind: TokenKind; name?: string; expiresAt?: number | null },
): Promise<TokenRow & { token: string }> {
  const { username, kind, name } = request;
  const token = `mr_${randomBytes(32).toString("base64url")}`;
  const now = Date.now();
  const expiry = kind === "api" ? request.expiresAt : now + LIFETIME_MS[kind];
  const row = { hash: hashOf(token), username, kind, name, created_at: now, expires_at: expiry };
  return { ...(await database.transaction((session) => insertToken(session, row))), token };
}

export async function holderOf(database: Database, token: string): Promise<Principal | undefined> {
  const holder = await findTokenHolder(database, hashOf(token));
  if (!holder || holder.kind === "link" || !isLive(holder.expiresAt)) return undefined;
  return { username: holder.username, role: holder.role, grants: holder.grants };
}

export async function revokeToken(database: Database, token: string): Promise<void> {
  await removeTokens(database, { hash: hashOf(token) });
}

/** Uses up a sign-in link's token, and answers whose it was. */
export async function redeemLink(database: Database, token: string): Promise<string | undefined> {
  const [link] = await removeTokens(database, { hash: hashOf(token), kind: "link" });
  return link && isLive(link.expires_at) ? link.username : undefined;
}

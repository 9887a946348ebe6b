import type { Insertable, Selectable } from "kysely";
import type { Grant, Principal, Role, TokenKind } from "../model/access.js";
import type { Session } from "./database.js";
import { prepared } from "./prepared.js";
import type { Tables } from "./schema.js";

export interface User extends Principal {
  passwordHash: string | null;
  identity: string | null;
  createdAt: number;
}

export type TokenRow = Omit<Selectable<Tables["tokens"]>, "hash">;

const TOKEN_COLUMNS = ["id", "kind", "username", "name", "created_at", "expires_at"] as const;

const grantsOf = (text: string | null): Grant[] | null => (text === null ? null : JSON.parse(text));

function userOf(row: Tables["users"]): User {
  const { username, role, identity } = row;
  const grants = grantsOf(row.grants);
  return { username, role, identity, grants, passwordHash: row.password_hash, createdAt: row.created_at };
}

export async function listUsers({ queries }: Session, only: { role?: Role } = {}): Promise<User[]> {
  const query = queries.selectFrom("users").selectAll().orderBy("username");
  return (await query.where((where) => where.and(only)).execute()).map(userOf);
}

export async function findUser(
  { queries }: Session,
  by: { username: string } | { identity: string },
): Promise<User | undefined> {
  const query = queries.selectFrom("users").selectAll();
  const row = await query.where((where) => where.and(by)).executeTakeFirst();
  return row && userOf(row);
}

export async function saveUser({ queries }: Session, user: User): Promise<void> {
  const changes = {
    password_hash: user.passwordHash,
    role: user.role,
    grants: user.grants && JSON.stringify(user.grants),
  };
  await queries
    .insertInto("users")
    .values({ ...changes, username: user.username, identity: user.identity, created_at: user.createdAt })
    .onConflict((conflict) => conflict.column("username").doUpdateSet(changes))
    .execute();
}

export async function removeUser({ queries }: Session, username: string): Promise<void> {
  await queries.deleteFrom("tokens").where("username", "=", username).execute();
  await queries.deleteFrom("users").where("username", "=", username).execute();
}

/** Also sweeps away the tokens that have expired. */
export async function insertToken({ queries }: Session, token: Insertable<Tables["tokens"]>): Promise<TokenRow> {
  await queries.deleteFrom("tokens").where("expires_at", "<", token.created_at).execute();
  return queries.insertInto("tokens").values(token).returning(TOKEN_COLUMNS).executeTakeFirstOrThrow();
}

export function listTokens({ queries }: Session, only: { username?: string }, now: number): Promise<TokenRow[]> {
  return queries
    .selectFrom("tokens")
    .select(TOKEN_COLUMNS)
    .where((where) => where.and(only))
    .where("kind", "!=", "link")
    .where((where) => where("expires_at", "is", null).or("expires_at", ">", now))
    .execute();
}

export function removeTokens(
  { queries }: Session,
  only: { id?: number; hash?: string; username?: string; kind?: TokenKind },
): Promise<TokenRow[]> {
  return queries
    .deleteFrom("tokens")
    .where((where) => where.and(only))
    .returning(TOKEN_COLUMNS)
    .execute();
}

const selectHolder = prepared((queries, { hash }: { hash: string }) =>
  queries
    .selectFrom("tokens")
    .innerJoin("users", "users.username", "tokens.username")
    .select(["users.username", "role", "grants", "kind", "expires_at as expiresAt"])
    .where("hash", "=", hash),
);

export async function findTokenHolder(
  session: Session,
  hash: string,
): Promise<(Principal & { kind: TokenKind; expiresAt: number | null }) | undefined> {
  const [row] = await selectHolder(session, { hash });
  return row && { ...row, grants: grantsOf(row.grants) };
}

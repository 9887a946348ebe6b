import { type Grant, type Principal, ROLES, type Role } from "../../model/access.js";

/** `read` and `write` are about DAGs; `operate` is about variables, connections and pools. */
export const PERMISSIONS = ["read", "write", "operate", "admin"] as const;
export type Permission = (typeof PERMISSIONS)[number];

/** `*` stands for any text. Unlike a regular expression, this never backtracks. */
function matchesPattern(pattern: string, text: string): boolean {
  const [first = "", ...middle] = pattern.split("*");
  const last = middle.pop();
  if (last === undefined) return text === first;
  if (!text.startsWith(first)) return false;
  let position = first.length;
  for (const piece of middle) {
    const found = text.indexOf(piece, position);
    if (found < 0) return false;
    position = found + piece.length;
  }
  return text.length - last.length >= position && text.endsWith(last);
}

const hasRole = (principal: Principal, role: Role): boolean => ROLES.indexOf(principal.role) >= ROLES.indexOf(role);

/** Without `dagId`, `write` asks whether there may be any DAG that the principal can change. */
export function may(principal: Principal, permission: Permission, dagId?: string): boolean {
  if (permission === "admin") return hasRole(principal, "admin");
  if (permission === "operate") return hasRole(principal, "op");
  if (!principal.grants) return permission === "read" || hasRole(principal, "user");
  if (permission === "read" && dagId === undefined) return true;
  const allows = ({ pattern, access }: Grant): boolean =>
    (permission === "read" || access === "write") && (dagId === undefined || matchesPattern(pattern, dagId));
  return principal.grants.some(allows);
}

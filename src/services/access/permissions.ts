import { type Grant, type Principal, ROLES, type Role } from "../../model/access.js";
import { matchesPattern } from "../../model/wildcards.js";

/** `read` and `write` are about DAGs; `operate` is about variables, connections and pools. */
export const PERMISSIONS = ["read", "write", "operate", "admin"] as const;
export type Permission = (typeof PERMISSIONS)[number];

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

/** Each role may do all that the ones before it may. */
export const ROLES = ["viewer", "user", "op", "admin"] as const;
export type Role = (typeof ROLES)[number];

export interface Grant {
  /** A DAG id, in which `*` stands for any text. */
  pattern: string;
  access: "read" | "write";
}

/** Who is asking. */
export interface Principal {
  username: string;
  role: Role;
  /** With grants, these decide which DAGs may be read and changed. With null, the role does, for every DAG. */
  grants: Grant[] | null;
}

/** `login` comes from `/auth/token`, `session` is a browser's cookie, and `link` is exchanged once for a session. */
export type TokenKind = "api" | "login" | "session" | "link";

export interface AuditEntry {
  at: number;
  event: string;
  owner: string | null;
  dagId?: string | null;
  runId?: string | null;
  taskId?: string | null;
  mapIndex?: number | null;
  /** Never a secret. */
  extra?: object;
}

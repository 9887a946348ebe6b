// `millrace/config`: types for `millrace.config.ts`.
export type { SecretBackend } from "../services/secrets/secrets.js";
export type { Config, DagPolicy } from "./schema.js";

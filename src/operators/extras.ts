// A connection's extras are JSON values when it was given as JSON, and text when it was given as a URI.
import type { Connection } from "../model/values.js";

export function textExtra({ extra }: Connection, name: string): string | undefined {
  return String(extra[name] ?? "") || undefined;
}

export function flagExtra(connection: Connection, name: string): boolean {
  return /^(true|1|yes)$/i.test(textExtra(connection, name) ?? "");
}

/** Airflow's `timeout` extra is in seconds. */
export function timeoutExtraMs(connection: Connection): number | undefined {
  const seconds = Number(connection.extra.timeout);
  return seconds > 0 ? seconds * 1000 : undefined;
}

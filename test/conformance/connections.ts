import assert from "node:assert/strict";
import { Refusal } from "../../src/model/errors.js";
import { type ConnectionFields, parseConnection } from "../../src/services/secrets/connection.js";

export interface ConnectionCase {
  id: string;
  value: string;
  expect: Record<string, unknown>;
  suspect?: string;
}

/** In the shape that Airflow's answers were recorded in. */
export const asRecorded = (fields: ConnectionFields) => ({ ...fields, extra: JSON.parse(fields.extra ?? "null") });

/** Throws unless the text of an `AIRFLOW_CONN_*` variable is read as Airflow read it. */
export function checkConnectionCase({ value, expect }: ConnectionCase): void {
  if ("error" in expect) assert.throws(() => parseConnection(value), Refusal);
  else assert.deepEqual(asRecorded(parseConnection(value)), expect);
}

import { createHash } from "node:crypto";
import * as z from "zod";
import type { Version } from "../../store/views/versions.js";
import { integer, iso, nothing, text, time } from "../fields.js";

/** Airflow's name for the one folder that DAGs come from. */
export const BUNDLE_NAME = "dags-folder";

/** Airflow's clients expect UUIDs as ids. The same name always gives the same one. */
export const uuidOf = (name: string): string =>
  createHash("sha256")
    .update(name)
    .digest("hex")
    .replace(/^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/, "$1-$2-8$3-8$4-$5");

export const DagVersion = z
  .object({
    id: text,
    version_number: integer,
    dag_id: text,
    dag_display_name: text,
    bundle_name: text,
    bundle_version: nothing,
    bundle_url: nothing,
    created_at: time,
  })
  .meta({ id: "DagVersion" });

export function showVersion({ id, number, summary, createdAt }: Version): z.output<typeof DagVersion> {
  return {
    id: uuidOf(`version ${id}`),
    version_number: number,
    dag_id: summary.id,
    dag_display_name: summary.id,
    bundle_name: BUNDLE_NAME,
    bundle_version: null,
    bundle_url: null,
    created_at: iso(createdAt),
  };
}

import type { z } from "zod";
import type { RunRecord } from "../model/records.js";
import { parseLogicalDate } from "../schedule/dates.js";
import { invalid } from "./errors.js";
import { instantOf, nullishDate, nullishWords, object } from "./fields.js";
import { requireDag } from "./lookup.js";
import type { Call } from "./route.js";

export const TRIGGER_FIELDS = {
  dag_run_id: nullishWords,
  logical_date: nullishDate.describe("Without an offset, in the DAG's zone. A bare date is that day's first tick."),
  data_interval_start: nullishDate,
  data_interval_end: nullishDate,
  run_after: nullishDate,
  conf: object.nullish(),
  note: nullishWords,
  partition_key: nullishWords,
};

/** The text of an object in the body, as it was sent. */
export async function objectText(
  call: Call,
  name: string,
  value: object | null | undefined,
): Promise<string | undefined> {
  return value && Object.keys(value).length > 0 ? call.source(name) : undefined;
}

export async function trigger(
  call: Call,
  dagId: string,
  body: z.output<z.ZodObject<typeof TRIGGER_FIELDS>>,
): Promise<RunRecord> {
  const [start, end] = [instantOf(body.data_interval_start), instantOf(body.data_interval_end)];
  if ((start === undefined) !== (end === undefined)) {
    throw invalid("Give both data_interval_start and data_interval_end, or neither.");
  }
  // The scheduler refuses an unknown DAG too, but may suggest one that grants hide.
  const dag = (body.logical_date || call.principal.grants) && (await requireDag(call, dagId));
  const run = await call.platform.submit("trigger", {
    dagId,
    runId: body.dag_run_id ?? undefined,
    logicalDate:
      dag && body.logical_date ? parseLogicalDate(body.logical_date, dag.version.summary.schedule) : undefined,
    interval: start === undefined || end === undefined ? undefined : { start, end },
    runAfter: instantOf(body.run_after),
    conf: await objectText(call, "conf", body.conf),
    note: body.note ?? undefined,
    partition: body.partition_key ? { key: body.partition_key } : undefined,
    triggeredBy: call.via,
    user: call.principal.username,
    audited: true,
  });
  call.audit(false);
  return run;
}

import * as z from "zod";
import type { Platform } from "../../engine/platform.js";
import { readPools } from "../../store/history.js";
import { countBusyTasks } from "../../store/views/instances.js";
import { loadGraphs } from "../../store/views/versions.js";
import { flag, integer, maybeText, nothing, text } from "../fields.js";
import { groupBy, sumByState } from "../lists.js";

export const Pool = z
  .object({
    name: text,
    slots: integer.describe("-1 is unlimited."),
    description: maybeText,
    include_deferred: flag,
    occupied_slots: integer,
    running_slots: integer,
    queued_slots: integer,
    scheduled_slots: integer,
    deferred_slots: integer,
    open_slots: integer.describe("-1 if the pool is unlimited."),
    team_name: nothing,
  })
  .meta({ id: "Pool" });

export type Pool = z.output<typeof Pool>;

export async function showPools({ database }: Platform): Promise<Pool[]> {
  const busy = await countBusyTasks(database);
  const graph = await loadGraphs(
    database,
    busy.map(({ version_id }) => version_id),
  );
  const claims = busy.map(({ version_id, task_id, state, count }) => {
    const task = graph(version_id).tasks.get(task_id);
    return { pool: task?.pool, state, count: count * (task?.poolSlots ?? 0) };
  });
  const claimsOn = groupBy(claims, ({ pool }) => pool);
  return (await readPools(database)).map(({ name, slots, description, includeDeferred }) => {
    const { running, scheduled, deferred } = sumByState(claimsOn.get(name) ?? [], ["running", "scheduled", "deferred"]);
    const occupied = running + (includeDeferred ? deferred : 0);
    return {
      name,
      slots,
      description,
      include_deferred: includeDeferred,
      occupied_slots: occupied,
      running_slots: running,
      queued_slots: 0,
      scheduled_slots: scheduled,
      deferred_slots: deferred,
      open_slots: slots < 0 ? -1 : Math.max(0, slots - occupied),
      team_name: null,
    };
  });
}

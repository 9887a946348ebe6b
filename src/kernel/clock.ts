import { Dag, Instance, Run } from "./entities.js";
import type { State } from "./state.js";

/** Ticks and the dates of runs go by the clock. A wait between tries or checks keeps the length that it was given. */
export function clockWasSetBack(state: State, ms: number): void {
  for (const owner of state.timers.owners) {
    if (owner instanceof Dag || owner instanceof Run) continue;
    if (owner instanceof Instance) {
      const { record } = owner;
      record.wakeAt &&= record.wakeAt - ms;
      record.firstStartedAt &&= record.firstStartedAt - ms;
      state.changes.instances.add(record);
      state.timers.set(owner, record.wakeAt);
    } else {
      owner.dueAt -= ms;
      state.changes.callbacks.add(owner);
      state.timers.set(owner, owner.dueAt);
    }
  }
}

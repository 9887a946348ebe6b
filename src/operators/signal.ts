import { setMaxListeners } from "node:events";
import { context } from "../sdk/context.js";

/** The task's signal. Any number of operators may listen to it at once, which Node would take for a leak. */
export function taskSignal(): AbortSignal {
  const { signal } = context();
  setMaxListeners(Number.POSITIVE_INFINITY, signal);
  return signal;
}

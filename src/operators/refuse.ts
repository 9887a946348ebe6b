import { context } from "../sdk/context.js";

/** Fails the task without retries: another try would meet the same mistake. */
export function refuse(reason: string): never {
  return context().fail(reason);
}

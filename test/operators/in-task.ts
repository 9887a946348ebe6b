import { dag } from "millrace";
import { testTask } from "millrace/testing";

/** Runs `body` as a task, and answers how it went. */
export function attempt(body, { timezone = "UTC", ...options } = {}) {
  const single = dag("single", { timezone }, (d) => {
    d.task("only", body);
  });
  return testTask(single, "only", options);
}

/** Runs `body` as a task, and answers its result or throws its error. */
export async function inTask(body, options = {}) {
  const { state, value, error } = await attempt(body, options);
  if (state !== "success") throw new Error(error ?? state);
  return value;
}

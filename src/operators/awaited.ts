import { type Context, context } from "../sdk/context.js";

/** For each attempt, its operators that have not finished. */
const unfinished = new WeakMap<Context, Set<{ name: string }>>();

function callsOf(task: Context): Set<{ name: string }> {
  const known = unfinished.get(task);
  if (known) return known;
  const calls = new Set<{ name: string }>();
  unfinished.set(task, calls);
  task.onEnd(() => {
    for (const { name } of calls)
      task.fail(
        `The task ended with its ${name} still running. Put "await" before that call. After a race, await the losers too.`,
      );
  });
  return calls;
}

/** Work that is left running is killed, so a task that ends before `work` does must not pass for a success. */
export async function awaited<T>(name: string, work: () => Promise<T>): Promise<T> {
  const [calls, call] = [callsOf(context()), { name }];
  calls.add(call);
  try {
    return await work();
  } finally {
    calls.delete(call);
  }
}

import { setTimeout as sleep } from "node:timers/promises";
import type { Command } from "@commander-js/extra-typings";
import type { Client } from "../../api/client.js";
import { Refusal } from "../../model/errors.js";
import { isFinal } from "../../model/records.js";
import { instancesOf, taskIdsOf } from "../lists.js";
import { findRun, pathOf, type RunPath } from "../runs.js";
import { withSession } from "../session.js";
import { pick, printRecords } from "../terminal/records.js";
import { logText, note, say } from "../terminal/text.js";
import { bundleName, mapIndex, output, wholeNumber } from "../usage.js";

const BETWEEN_TRIES_MS = 250;

type TaskPath = RunPath & { task_id: string };

const aboutInstance = (tasks: Command, name: string) =>
  tasks
    .command(name)
    .argument("<dag_id>")
    .argument("<task_id>")
    .argument("[logical_date_or_run_id]", "the latest run by default")
    .addOption(mapIndex())
    .addOption(bundleName());

const taskPath = async (api: Client, dagId: string, task_id: string, run: string | undefined): Promise<TaskPath> => ({
  ...pathOf(await findRun(api, dagId, run)),
  task_id,
});

const inspect = (api: Client, params: TaskPath, map_index: number) =>
  api.call("GET /api/millrace/dags/{dag_id}/runs/{dag_run_id}/tasks/{task_id}", { params, query: { map_index } });

/** Answers how many lines there were. */
async function printTry(
  api: Client,
  params: TaskPath,
  query: { map_index: number; try_number: number; wait: boolean },
): Promise<number> {
  let count = 0;
  for (let offset = 0, more = true; more && !process.stdout.errored; ) {
    const { lines, next, size, live } = await api.call(
      "GET /api/millrace/dags/{dag_id}/runs/{dag_run_id}/tasks/{task_id}/log",
      { params, query: { ...query, offset } },
    );
    await new Promise((written) =>
      process.stdout.write(logText(lines.map(({ text }) => `${text}\n`).join("")), written),
    );
    more = (query.wait && live) || (next < size && next > offset);
    offset = next;
    count += lines.length;
  }
  return count;
}

/** Waits for the task to start, and goes on through its retries. */
async function followTries(api: Client, params: TaskPath, map_index: number): Promise<void> {
  for (let shown: number | undefined; !process.stdout.errored; ) {
    const { state, try_number: latest } = (await inspect(api, params, map_index)).instance;
    // The last try of a task that has been cleared is not the one to follow.
    shown ??= state === null || state === "scheduled" ? latest : Math.max(0, latest - 1);
    if (shown < latest) {
      if (++shown > 1) note(`--- try ${shown} ---`);
      await printTry(api, params, { map_index, try_number: shown, wait: true });
    } else if (isFinal(state ?? "none")) return note(`--- ${state} ---`);
    else await sleep(BETWEEN_TRIES_MS);
  }
}

export function addTasks(tasks: Command): void {
  tasks
    .command("list")
    .description("list a DAG's task ids")
    .argument("<dag_id>")
    .addOption(bundleName())
    .action((dag_id, _, command) =>
      withSession(command, "dags", async ({ api }) => {
        for (const id of await taskIdsOf(api, dag_id)) say(id);
      }),
    );

  aboutInstance(tasks, "state")
    .description("print a task's state in a run")
    .action((dagId, taskId, run, flags, command) =>
      withSession(command, "dags", async ({ api }) =>
        say((await inspect(api, await taskPath(api, dagId, taskId, run), flags.mapIndex)).instance.state ?? "None"),
      ),
    );

  tasks
    .command("states-for-dag-run")
    .description("list the state of each task in a run")
    .argument("<dag_id>")
    .argument("[logical_date_or_run_id]", "the latest run by default")
    .addOption(output())
    .action((dagId, run, flags, command) =>
      withSession(command, "dags", async ({ api }) => {
        const instances = await instancesOf(api, pathOf(await findRun(api, dagId, run)));
        const mapped = instances.some(({ map_index }) => map_index >= 0) ? (["map_index"] as const) : [];
        const fields = ["dag_id", "logical_date", "task_id", "state", "start_date", "end_date", ...mapped] as const;
        await printRecords(
          instances.map((instance) => pick(instance, fields)),
          flags.output,
        );
      }),
    );

  aboutInstance(tasks, "failed-deps")
    .description("say why a task is not running")
    .action((dagId, taskId, run, flags, command) =>
      withSession(command, "dags", async ({ api, serverRuns }) => {
        const { instance, waiting } = await inspect(api, await taskPath(api, dagId, taskId, run), flags.mapIndex);
        const idle = !isFinal(instance.state ?? "none") && !(await serverRuns());
        const reasons = [...(idle ? ["No server is running."] : []), ...waiting];
        const why = instance.reason ?? instance.error?.message;
        say(
          reasons.join("\n") ||
            `It waits for nothing: its state is ${instance.state ?? "none"}.${why ? ` ${why}` : ""}`,
        );
      }),
    );

  aboutInstance(tasks, "render")
    .description("print the commands, queries and requests that a task ran")
    .action((dagId, taskId, run, flags, command) =>
      withSession(command, "dags", async ({ api }) => {
        const { recorded } = await inspect(api, await taskPath(api, dagId, taskId, run), flags.mapIndex);
        if (recorded.length === 0)
          note(`"${taskId}" has recorded nothing in that run. They are recorded as it runs them.`);
        for (const { kind, text } of recorded) say(`# ${kind}\n${text}`);
      }),
    );

  aboutInstance(tasks, "logs")
    .description("print a task's log")
    .option("--try-number <number>", "which try: the latest by default", wholeNumber(1))
    .option("-f, --follow", "go on printing until the task has ended")
    .action((dagId, taskId, run, { follow = false, tryNumber, mapIndex: map_index }, command) =>
      withSession(command, "dags", async ({ api, serverRuns }) => {
        const params = await taskPath(api, dagId, taskId, run);
        const { instance } = await inspect(api, params, map_index);
        if (follow && !isFinal(instance.state ?? "none") && !(await serverRuns())) {
          throw new Refusal(
            "conflict",
            "No server is running, so --follow would never end. Start one with: millrace standalone",
          );
        }
        if (follow && tryNumber === undefined) return followTries(api, params, map_index);
        const try_number = tryNumber ?? instance.try_number;
        if ((await printTry(api, params, { map_index, try_number, wait: follow })) > 0) return;
        note(try_number === 0 ? `"${taskId}" has not run.` : `Try ${try_number} of "${taskId}" has written nothing.`);
      }),
    );
}

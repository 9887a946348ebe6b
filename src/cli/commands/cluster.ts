import { type Command, InvalidArgumentError } from "@commander-js/extra-typings";
import { globalsOf } from "../session.js";
import { host, port, wholeNumber } from "../usage.js";

/** `default,gpu=1`. A queue without a number of its own gets none here. */
function queueList(text: string): [string, number | undefined][] {
  return text.split(",").map((entry) => {
    const [, name, slots] = /^\s*([^=]*[^=\s])\s*(?:=\s*(.*?)\s*)?$/.exec(entry) ?? [];
    if (!name) throw new InvalidArgumentError("Expected names with commas between, such as default,gpu=1.");
    return [name, slots === undefined ? undefined : wholeNumber(1)(slots)];
  });
}

export function addComponents(root: Command): void {
  root
    .command("scheduler")
    .description("run a scheduler; one leads, and any others stand by")
    .action(async (_, command) => (await import("../components.js")).scheduler(globalsOf(command)));

  root
    .command("api-server")
    .description("serve the API and the web UI")
    .addOption(port())
    .addOption(host())
    .action(async (flags, command) => (await import("../components.js")).apiServer(globalsOf(command), flags));

  root
    .command("dag-processor")
    .description("watch the DAG folder and parse its files; one leads, and any others stand by")
    .action(async (_, command) => (await import("../components.js")).dagProcessor(globalsOf(command)));

  root
    .command("worker")
    .description("run tasks from the queues; SIGTERM lets those that run finish")
    .option("-q, --queues <names>", "the queues to serve, each perhaps with a concurrency: default,gpu=1", queueList)
    .option("-c, --concurrency <count>", "how many tasks of each queue run at once", wholeNumber(1), 16)
    .action(async (flags, command) => (await import("../worker.js")).worker(globalsOf(command), flags));

  root
    .command("run-attempt", { hidden: true })
    .description("run the attempt of MILLRACE_TICKET, as a Kubernetes pod does")
    .action(async (_, command) => (await import("../worker.js")).runAttempt(globalsOf(command)));
}

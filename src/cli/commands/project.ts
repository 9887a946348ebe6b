import type { Command } from "@commander-js/extra-typings";
import { globalsOf } from "../session.js";
import { host, port } from "../usage.js";

export function addProject(root: Command): void {
  root
    .command("init")
    .description("write a starter project, or an example; no file is overwritten")
    .argument("[folder]", "where to write it", ".")
    .option("--example <name>", "copy this example instead, such as market-forecast")
    .action(async (folder, flags) => (await import("../init.js")).init(folder, flags));

  root
    .command("standalone")
    .description("run the scheduler, the tasks, the API and the web UI")
    .addOption(port())
    .addOption(host())
    .option("--trigger <dag_id>", "also run this DAG once it is loaded, and show its result")
    .action(async (flags, command) => (await import("../standalone.js")).standalone(globalsOf(command), flags));
}

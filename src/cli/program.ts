// Every command is declared at each start, so these modules import nothing heavy until an action needs it.
import { Command } from "@commander-js/extra-typings";
import { installedVersion } from "../installation.js";
import { addDags } from "./commands/dags.js";
import { addProject } from "./commands/project.js";
import { addTests } from "./commands/tests.js";

export function createProgram() {
  const program = new Command("millrace")
    .description("Typed DAGs: scheduling, retries, backfills and alerts")
    .version(installedVersion(), "--version", "print the version")
    .option("--home <folder>", "the home, in place of MILLRACE_HOME")
    .option("--dags-folder <folder>", "the DAG folder, in place of MILLRACE_DAGS_FOLDER")
    .option("--url <url>", "a server to talk to, in place of MILLRACE_URL")
    .option("--token <token>", "its API token, in place of MILLRACE_TOKEN")
    .option("-v, --verbose", "show where an error came from")
    .showHelpAfterError("(add --help to see how it is used)")
    .exitOverride();
  const root = program as unknown as Command;
  const group = (name: string, description: string): Command => root.command(name).description(description);

  addProject(root);
  const dags = group("dags", "list, test, trigger and pause DAGs");
  const tasks = group("tasks", "list, test and clear tasks, and read their logs");
  addDags(dags);
  addTests(dags, tasks);
  return program;
}

// Every command is declared at each start, so these modules import nothing heavy until an action needs it.

import { Command } from "@commander-js/extra-typings";
import { installedVersion } from "../installation.js";
import { loadEnvFile } from "../settings/env-file.js";
import { addAssets } from "./commands/assets.js";
import { addBackfill } from "./commands/backfill.js";
import { addClear } from "./commands/clear.js";
import { addComponents } from "./commands/cluster.js";
import { addCompletion } from "./commands/completion.js";
import { addConnections } from "./commands/connections.js";
import { addDags } from "./commands/dags.js";
import { addDatabase } from "./commands/database.js";
import { addAdvice } from "./commands/elsewhere.js";
import { addGraphs } from "./commands/graphs.js";
import { addPools } from "./commands/pools.js";
import { addProject } from "./commands/project.js";
import { addRuns } from "./commands/runs.js";
import { addConfig, addSystem } from "./commands/system.js";
import { addTasks } from "./commands/tasks.js";
import { addTests } from "./commands/tests.js";
import { addUsers } from "./commands/users.js";
import { addVariables } from "./commands/variables.js";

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
    .hook("preAction", loadEnvFile)
    .exitOverride();
  const root = program as unknown as Command;
  const group = (name: string, description: string): Command => root.command(name).description(description);

  addProject(root);
  addComponents(root);
  const dags = group("dags", "list, test, trigger and pause DAGs");
  const tasks = group("tasks", "list, test and clear tasks, and read their logs");
  addDags(dags);
  addRuns(dags);
  addGraphs(dags);
  addTasks(tasks);
  addClear(tasks);
  addTests(dags, tasks);
  addBackfill(group("backfill", "run a DAG for past dates"));
  addAssets(group("assets", "list and materialize assets"));
  addVariables(group("variables", "manage variables"));
  addConnections(group("connections", "manage connections"));
  addPools(group("pools", "manage pools"));
  addUsers(group("users", "manage users and API tokens"));
  addDatabase(group("db", "migrate, check, clean and back up the database"));
  addConfig(group("config", "see the settings"));
  addSystem(root);
  addCompletion(root);
  addAdvice(root);
  return program;
}

// Airflow's commands that have another name here, or no job to do. Each says what to type.
import type { Command } from "@commander-js/extra-typings";
import { UsageError } from "../usage.js";

const ADVICE = {
  webserver: "Use: millrace standalone, or in a cluster: millrace api-server",
  triggerer: "Deferred tasks need no process of their own.",
  celery: "Use: millrace worker",
  "dags backfill": "Use: millrace backfill create --dag-id <dag_id> --from-date <date> --to-date <date>",
  "db init": "Every start makes the database as needed, and so does: millrace db migrate",
  "db upgrade": "Every start brings the database up to date, and so does: millrace db migrate",
};

export function addAdvice(root: Command): void {
  for (const [words, advice] of Object.entries(ADVICE)) {
    const [first = "", second] = words.split(" ");
    const group = (root.commands.find((command) => command.name() === first) ?? root) as Command;
    group
      .command(second ?? first, { hidden: true })
      .helpOption(false)
      .allowUnknownOption()
      .allowExcessArguments()
      .action(() => {
        throw new UsageError(`Millrace has no "${words}". ${advice}`);
      });
  }
}

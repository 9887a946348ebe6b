// Millrace on the very files that Airflow is given, with the Airflow settings that bear on them.
import { DAGS, sourceOf, TUNING } from "./airflow.mjs";
import { tempDir } from "./harness.mjs";
import { startWith } from "./millrace.mjs";
import { environmentFor, program } from "./python.mjs";

export { sizes, warmUpSize } from "./airflow.mjs";

export const library = true;

/** `idle` has no workload, and is measured with one file loaded. */
export function start({ workload = "latency", sizes = [1] }) {
  const tuning = Object.entries(TUNING).map(([name, value]) => [`AIRFLOW__${name}`, String(value)]);
  return startWith(
    { workload, sizes },
    {
      dags: DAGS,
      fileOf: (id, body) => [`${id}.py`, sourceOf(id, body)],
      flags: { python: program("airflow", "python") },
      environment: environmentFor("airflow", { ...Object.fromEntries(tuning), AIRFLOW_HOME: tempDir("airflow") }),
    },
  );
}

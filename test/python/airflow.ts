import { existsSync } from "node:fs";
import { installed } from "../../src/installation.js";

/** Set it up with: python3 -m venv .venv-airflow && .venv-airflow/bin/pip install -r .ci/requirements-airflow.txt */
export const PYTHON = installed(".venv-airflow", "bin", "python");
export const hasAirflow = existsSync(PYTHON);

/** Cut off from the Airflow settings of whoever runs the tests, and free to cache bytecode. */
export function isolatedEnvironment(home: string): Record<string, string> {
  const kept = Object.entries(process.env).filter(([name]) => !/^AIRFLOW|^PYTHONDONTWRITEBYTECODE$/.test(name));
  return { ...(Object.fromEntries(kept) as Record<string, string>), AIRFLOW_HOME: home };
}

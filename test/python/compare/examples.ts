// The example DAGs that ship with Airflow and its standard provider, and what Airflow's own `dag.test()` makes of them.
import { execFileSync, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, openSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { installed } from "../../../src/installation.js";
import { isolatedEnvironment, PYTHON } from "../airflow.js";

export const LOGICAL_DATE = "2026-02-03T00:00:00+00:00";

const PACKAGE_INDEX = "installs packages from an index";
export const NEED_A_SERVICE = {
  "example_dag_decorator.py": "calls a web service",
  "example_retry_policy.py": "calls a web service",
  "tutorial_objectstorage.py": "calls a web service and S3",
  "example_kubernetes_executor.py": "needs Kubernetes",
  "example_local_kubernetes_executor.py": "needs Kubernetes",
  "example_branch_operator.py": PACKAGE_INDEX,
  "example_branch_operator_decorator.py": PACKAGE_INDEX,
  "example_python_decorator.py": PACKAGE_INDEX,
  "example_python_operator.py": PACKAGE_INDEX,
  "tutorial_taskflow_api_virtualenv.py": PACKAGE_INDEX,
};

/** By DAG id. There is no answer to compare with. */
export const TOO_LONG_FOR_AIRFLOW = {
  example_sensors: "dag.test() ignores a deferral's time-out, and waits an hour",
  example_external_task: "waits for a run that dag.test() never starts",
  example_external_task_marker_child: "waits for a run that dag.test() never starts",
};

export interface Result {
  state?: string;
  /** By `task[index]`. */
  tasks?: Record<string, { state: string | null; xcoms: Record<string, unknown> }>;
  error?: string;
}

export interface Project {
  dagsFolder: string;
  environment: Record<string, string>;
  files: string[];
  version: string;
}

/** Copies the examples into one DAG folder, beside an Airflow home. */
export function examplesIn(folder: string): Project {
  const script = `import importlib.metadata as m, importlib.util as u
print(u.find_spec("airflow").submodule_search_locations[0])
print(m.version("apache-airflow"), m.version("apache-airflow-providers-standard"))`;
  const [airflow, version] = execFileSync(PYTHON, ["-c", script], { encoding: "utf8" }).split("\n") as [string, string];
  const [dagsFolder, home] = [join(folder, "examples"), join(folder, "airflow")];
  for (const source of ["providers/standard/example_dags", "example_dags"]) {
    cpSync(join(airflow, source), dagsFolder, {
      recursive: true,
      filter: (path) => !/(__pycache__|plugins)$/.test(path),
    });
  }
  mkdirSync(join(home, "dags"), { recursive: true });
  cpSync(join(import.meta.dirname, "plugin.py"), join(home, "plugins", "plugin.py"));
  const files = readdirSync(dagsFolder).filter((name) => /^[a-z].*\.py$/.test(name) && !(name in NEED_A_SERVICE));
  const environment = { ...isolatedEnvironment(home), AIRFLOW__CORE__LOAD_EXAMPLES: "False" };
  return { dagsFolder, environment, files, version };
}

/** Airflow is slow, so its answers are kept for as long as its version and the recorder stay the same. */
export async function airflowAnswers({ dagsFolder, environment, version }: Project, files: string[]) {
  const hash = createHash("sha256").update(version + LOGICAL_DATE + Object.keys(TOO_LONG_FOR_AIRFLOW));
  for (const name of ["record.py", "plugin.py"]) hash.update(readFileSync(join(import.meta.dirname, name)));
  const cache = installed("node_modules", ".cache", "airflow-answers", hash.digest("hex").slice(0, 12));
  const answerOf = (file: string) => join(cache, `${file}.json`);
  const missing = files.filter((file) => !existsSync(answerOf(file))).map((file) => join(dagsFolder, file));
  if (missing.length > 0) {
    mkdirSync(cache, { recursive: true });
    const log = openSync(join(cache, "airflow.log"), "w");
    const parameters = [cache, LOGICAL_DATE, Object.keys(TOO_LONG_FOR_AIRFLOW).join(), ...missing];
    const recorder = spawn(PYTHON, [join(import.meta.dirname, "record.py"), ...parameters], {
      env: environment,
      stdio: ["ignore", log, log],
    });
    const [code] = await once(recorder, "exit");
    if (code !== 0) throw new Error(`Airflow's side failed. See ${join(cache, "airflow.log")}`);
  }
  const read = (file: string): { dags: Record<string, Result>; error: string | null } =>
    JSON.parse(readFileSync(answerOf(file), "utf8"));
  return new Map(files.map((file) => [file, { ...read(file), recordedAt: statSync(answerOf(file)).mtimeMs }]));
}

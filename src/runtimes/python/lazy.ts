// All of the Python runtime that is loaded before there is a Python DAG.
import type { Execution, Runtime, RuntimeOptions } from "../runtime.js";
import type { PythonRuntime } from "./python.js";

export function pythonRuntime(options: RuntimeOptions): Runtime {
  let loading: Promise<PythonRuntime> | undefined;
  const load = (): Promise<PythonRuntime> =>
    (loading ??= import("./python.js").then(({ PythonRuntime }) => new PythonRuntime(options)));
  return {
    name: "python",
    extensions: [".py"],
    // Airflow's own test.
    claims: (source) => /airflow/i.test(source) && /dag|asset/i.test(source),
    parse: async (file) => (await load()).parse(file),
    run(job, host): Execution {
      const execution = load().then((runtime) => runtime.run(job, host));
      return {
        cancel: (reason) => void execution.then(({ cancel }) => cancel(reason)),
        kill: () => void execution.then(({ kill }) => kill()),
      };
    },
    close: async () => (await loading)?.close(),
  };
}

import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { runTrial, type TrialOptions } from "../../../src/engine/trial.js";
import { createRuntimes } from "../../../src/runtimes/all.js";
import type { Bundle, Runtime } from "../../../src/runtimes/runtime.js";
import { createFiles } from "../../../src/services/files.js";
import { PYTHON } from "../airflow.js";
import { airflowAnswers, examplesIn, LOGICAL_DATE, type Result } from "./examples.js";

export interface Verdict {
  file: string;
  dagId?: string;
  verdict: "agrees" | "differs" | "refused" | "no answer";
  tasks?: number;
  reason?: string;
}

const TIMES = /\d{4}-\d\d-\d\d[T ]\d\d(:|%3A)\d\d(:|%3A)\d\d(\.\d+)?|\w{3} \w{3} +\d+ \d\d:\d\d:\d\d \w+ \d{4}/g;

/** Wide enough for a time written in any zone. */
const NEAR_MS = 15 * 60 * 60 * 1000;

const instantOf = (time: string) =>
  Date.parse(
    /^\d/.test(time) ? `${decodeURIComponent(time).replace(" ", "T")}Z` : time.replace(/\w+ (\d{4})$/, "UTC $1"),
  );

/** Leaves out the times near `clock`, the scratch folder's name, and the order of a branch's lists, which come from a set. */
export function steady(value: unknown, clock: number): unknown {
  const isNear = (instant: number) => Math.abs(instant - clock) < NEAR_MS;
  const text = JSON.stringify(value ?? null, (key, inner) => {
    if (key === "followed" || key === "skipped") return inner.toSorted();
    return key === "timestamp" && isNear(inner * 1000) ? "<time>" : inner;
  });
  const placeless = text.replace(/millrace-compare-\w+/g, "<scratch>");
  return JSON.parse(placeless.replace(TIMES, (time) => (isNear(instantOf(time)) ? "<time>" : time)));
}

function differences(airflow: Result, millrace: Result, recordedAt: number): string[] {
  const names = new Set([airflow, millrace].flatMap(({ tasks }) => Object.keys(tasks ?? {})));
  const pairs = [...names].map((name) => [name, airflow.tasks?.[name], millrace.tasks?.[name]] as const);
  return [["the run", airflow.state, millrace.state] as const, ...pairs]
    .filter(([, theirs, ours]) => !isDeepStrictEqual(steady(theirs, recordedAt), steady(ours, Date.now())))
    .map(([name, theirs, ours]) => `${name}: Airflow ${JSON.stringify(theirs)}, Millrace ${JSON.stringify(ours)}`);
}

async function onMillrace(dagId: string, options: Pick<TrialOptions, "runtimes" | "dags" | "findDags" | "files">) {
  const { run, instances } = await runTrial({
    ...options,
    run: { dagId, logicalDate: Date.parse(LOGICAL_DATE) },
    secrets: { variable: async () => null, connection: async () => null },
    parallelism: 4,
    skipWaits: true,
    output() {},
    // As the recorder answers: with the defaults, else the first option.
    answer: async ({ details }) => ({ approved: !details?.question?.defaults?.includes("Reject"), user: "test" }),
  });
  const tasks = instances.map(({ taskId, mapIndex, state, values }) => {
    const xcoms = Object.fromEntries([...values].map(([key, { text }]) => [key, JSON.parse(text)]));
    return [`${taskId}[${mapIndex}]`, { state, xcoms }];
  });
  return { state: run.state, tasks: Object.fromEntries(tasks) };
}

/** Runs the examples, or those in the `only` files, on both. `folder` is for scratch files. */
export async function* compare(folder: string, only?: string[]): AsyncGenerator<Verdict> {
  const project = examplesIn(folder);
  const answers = await airflowAnswers(project, only ?? project.files);
  const bundles = new Map<string, Bundle>();
  const python = createRuntimes({
    ...project,
    python: PYTHON,
    cacheFolder: join(folder, "cache"),
    parseTimeoutMs: 120_000,
    loadBundle: async (hash) => bundles.get(hash) as Bundle,
  }).find(({ name }) => name === "python") as Runtime;

  async function load(file: string) {
    const parsed = await python.parse(file);
    if (parsed.error) return { refusal: parsed.error.message, dags: [] };
    bundles.set(parsed.bundle.hash, parsed.bundle);
    return { dags: parsed.dags.map((spec) => ({ spec, bundle: parsed.bundle.hash })) };
  }
  const shared = {
    // One warm process serves every trial.
    runtimes: [{ ...python, close: async () => {} }],
    files: createFiles(join(folder, "files")),
    findDags: async (dagId: string) => (await load(`${dagId}.py`)).dags,
  };

  try {
    for (const [file, { dags: expected, error, recordedAt }] of answers) {
      if (error)
        yield { file, verdict: "no answer", reason: `Airflow cannot load it: ${error.trim().split("\n").at(-1)}` };
      const { refusal, dags } = await load(file);
      for (const [dagId, airflow] of Object.entries(expected)) {
        if (airflow.error) yield { file, dagId, verdict: "no answer", reason: `dag.test() raises ${airflow.error}` };
        else if (refusal) yield { file, dagId, verdict: "refused", reason: refusal };
        else {
          const reason = differences(airflow, await onMillrace(dagId, { ...shared, dags }), recordedAt).join("\n");
          const tasks = Object.keys(airflow.tasks ?? {}).length;
          yield reason ? { file, dagId, verdict: "differs", reason } : { file, dagId, verdict: "agrees", tasks };
        }
      }
    }
  } finally {
    await python.close();
  }
}

import { execFileSync } from "node:child_process";
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { parseFolder } from "../../src/catalog/parse-folder.js";
import { createRuntimes } from "../../src/runtimes/all.js";
import { tempFolder } from "../support/folders.js";
import { writeFiles } from "../support/write-files.js";
import { isolatedEnvironment, PYTHON } from "./airflow.js";
import { describeWithAirflow, SLOW } from "./support.js";

describeWithAirflow("loading Python DAG files", () => {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "millrace-python-test-")));
  const dagsFolder = join(folder, "dags");
  writeFiles(folder, { "airflow/airflow.cfg": "[scheduler]\ncreate_cron_data_intervals = True\n" });
  const variables = { tables: "a,b" };
  const open = (changes = {}) =>
    createRuntimes({
      dagsFolder,
      cacheFolder: join(folder, "cache"),
      environment: isolatedEnvironment(join(folder, "airflow")),
      parseTimeoutMs: SLOW,
      python: PYTHON,
      loadBundle: () => Promise.reject(new Error("Nothing runs here.")),
      secrets: { variable: async (key) => ({ value: variables[key], secrets: [] }), connection: async () => null },
      ...changes,
    })[1];
  const python = open();
  afterAll(async () => {
    await python.close();
    rmSync(folder, { recursive: true, force: true });
  });

  const HEAD = `from datetime import *; from airflow.sdk import *; import pendulum
from airflow.providers.standard.operators.empty import EmptyOperator as Empty\n`;
  function parse(source, runtime = python) {
    writeFiles(dagsFolder, { "one.py": HEAD + source });
    return runtime.parse("one.py");
  }

  test("follows the team's airflow.cfg, and gives the scheduler what Airflow's would get", async () => {
    const { dags } = await parse(`
with DAG("d", schedule="@daily", start_date=pendulum.datetime(2024, 1, 1, tz="Asia/Tokyo"), dagrun_timeout=timedelta(hours=1)):
    first = Empty(task_id="first", pool="api", pool_slots=2, retries=3, retry_exponential_backoff=3, priority_weight=5)
    first >> Empty(task_id="work") >> Empty(task_id="clean").as_teardown(setups=first)`);
    expect(dags[0]).toMatchObject({
      schedule: { timetable: { kind: "cron_data_interval", cron: "0 0 * * *" }, timezone: "Asia/Tokyo" },
      startsPaused: true,
      maxActiveRuns: 16,
      maxActiveTasksPerRun: 16,
      timeoutMs: 3_600_000,
      tasks: [
        {
          role: "setup",
          pool: "api",
          poolSlots: 2,
          priority: 7,
          retry: { retries: 3, delayMs: 300_000, multiplier: 3 },
        },
        { id: "work", kind: "empty", decidesRun: true },
        { role: "teardown", rule: "all_done_setup_success", decidesRun: false },
      ],
    });
  });

  test.each([
    ['DAG("d", schedule_interval="@daily")', "Airflow 3 calls it schedule"],
    ["from airflow.operators.dummy import DummyOperator", "EmptyOperator"],
    [
      'from airflow.timetables.base import Timetable\nclass Mine(Timetable): pass\nd = DAG("d", schedule=Mine())',
      "Mine",
    ],
    ['d = DAG("d", schedule="@continuous", max_active_runs=1)', "ContinuousTimetable"],
    ['d = DAG("d", schedule="61 * * * *")', "61"],
    ['d = DAG("d", fail_fast=True)', 'DAG "d" uses fail_fast'],
    ['d = DAG("d", max_consecutive_failed_dag_runs=3)', "max_consecutive_failed_dag_runs"],
    ['with DAG("d"): Empty(task_id="t", run_as_user="etl")', 'The task "t" of DAG "d" uses run_as_user'],
    [
      'with DAG("d", schedule="@daily"): Empty(task_id="u"), Empty(task_id="t", end_date=datetime(2030, 1, 1))',
      "end_date",
    ],
    ['with DAG("d"): a = Empty(task_id="a"); a >> Empty(task_id="b") >> a', "Cycle"],
    ["import os; os._exit(7)", "exited with code 7"],
  ])("refuses %j by name", async (source, named) => {
    expect((await parse(source)).error?.message).toContain(named);
  });

  test("points at the line, in the user's own module", async () => {
    writeFiles(dagsFolder, { "broken.py": "x = 1\ndef (" });
    const { error, dependencies } = await parse("import broken");
    expect(error).toMatchObject({ file: "broken.py", line: 2 });
    expect(dependencies.paths).toContain(join(dagsFolder, "broken.py"));
  });

  test("takes a file with a byte order mark and CRLF", async () => {
    writeFiles(dagsFolder, { "one.py": '\uFEFFfrom airflow.sdk import DAG\r\nd = DAG("d", description="é")\r\n' });
    expect((await python.parse("one.py")).dags).toMatchObject([{ id: "d", description: "é" }]);
  });

  test("makes a new version when a variable changes the graph, and not when the clock moves", async () => {
    const source = `
with DAG("d", params={"at": str(datetime.now())}):
    for name in Variable.get("tables").split(","): Empty(task_id=name)`;
    const [first, second] = [await parse(source), await parse(source)];
    expect(second.bundle.hash).toBe(first.bundle.hash);
    expect(first.dependencies.paths).toContain(join(folder, "cache", "python", "clock"));
    variables.tables = "a,b,c";
    expect((await parse(source)).bundle.hash).not.toBe(first.bundle.hash);
  });

  test("makes a new version when a variable changes a param's choices", async () => {
    const source = 'd = DAG("d", params={"table": Param("a", enum=Variable.get("tables").split(","))})';
    const first = await parse(source);
    variables.tables += ",z";
    expect((await parse(source)).bundle.hash).not.toBe(first.bundle.hash);
  });

  test("follows every file that it read, and keeps none that looks like a secret", async () => {
    const outside = tempFolder();
    writeFiles(outside, { "far.txt": "b" });
    writeFiles(dagsFolder, { ".env": "KEY=hunter2", "near.txt": "a" });
    const paths = [join(dagsFolder, ".env"), join(dagsFolder, "near.txt"), join(outside, "far.txt")];
    const { bundle, dependencies } = await parse(`for path in ${JSON.stringify(paths)}: open(path).close()`);
    expect(Object.keys(bundle.sources)).toEqual(["near.txt", "one.py"]);
    expect(dependencies.paths).toEqual(expect.arrayContaining(paths));
  });

  test("gives a DAG to the file that declares it, not to one that imports it or that builds it on request", async () => {
    rmSync(dagsFolder, { recursive: true, force: true });
    writeFiles(dagsFolder, {
      "factory.py": `${HEAD}def make(name): return DAG(name)`,
      "first.py": '# airflow\nfrom factory import make\ndag = make("first")',
      "second.py": `${HEAD}from first import dag`,
    });
    const results = await parseFolder({ dagsFolder, runtimes: [python] });
    expect([...results.values()].map(({ dags }) => dags?.map(({ id }) => id))).toEqual([[], ["first"], []]);
  });

  test("says how to install Airflow where it, or Python, is missing or of another version", async () => {
    execFileSync(PYTHON, ["-m", "venv", "--without-pip", join(folder, "bare")]);
    const bare = join(folder, "bare", "bin", "python");
    writeFiles(folder, { "old/apache_airflow-2.10.5.dist-info/METADATA": "Name: apache-airflow\nVersion: 2.10.5\n" });
    for (const [changes, cause] of [
      [{ python: bare }, "has no Airflow"],
      [{ python: bare, environment: { PYTHONPATH: join(folder, "old") } }, "has 2.10.5"],
      [{ python: join(folder, "absent") }, "could not be started"],
    ] as const) {
      const runtime = open(changes);
      const { error } = await parse("", runtime);
      await runtime.close();
      expect(error.message).toContain(cause);
      expect(error.message).toContain('pip install "apache-airflow==3.3.*"');
    }
  });
});

// What people who come from Airflow get wrong in their first hour.
import { expect, test } from "vitest";
import { testProject } from "../support/cli.js";
import { dagFile } from "./dags.js";

test("an operator that was not awaited, or a leftover template, fails its task", async () => {
  const body = `const db = database("db");
    d.task("bash", () => { bash\`sleep \${30}\`; });
    d.task("python", () => { python({ code: "import time; time.sleep(30)" }); });
    d.task("load", async () => { await db.sql\`create table t (id int)\`; db.load("t", endless()); });
    d.task("jinja", () => bash\`echo {{ ds }}\`);
    d.task("awaited", async () => (await Promise.all([bash\`echo '{{.Name}}'\`, db.sql\`select 1\`]))[0]);
    async function* endless() { await until("never"); }`;
  const file = dagFile("hasty", body).replace("{ bash }", "{ bash, database, python }");
  const project = testProject({ "dags/a.ts": file }, { env: { MILLRACE_CONN_DB: "sqlite:///a.db" } });
  const { stdout, stderr } = await project.run("dags", "test", "hasty", "-o", "json");
  const outcomes = JSON.parse(stdout).tasks.map(({ task_id, error, value }) => [task_id, error ?? value]);
  expect(Object.fromEntries(outcomes)).toEqual({
    bash: 'The task ended with its bash still running. Put "await" before that call.',
    python: expect.stringContaining("with its python"),
    load: expect.stringMatching(/await/i),
    jinja: expect.stringContaining("no Jinja"),
    awaited: "{{.Name}}",
  });
  expect(stderr).not.toContain("/dist/");
});

test("a forgotten or misplaced import, and >>, are import errors that say what to write", async () => {
  const project = testProject({
    "dags/forgot.ts": 'export const a = dag("a", {}, () => {});',
    "dags/misplaced.ts": 'import { bash } from "millrace"; console.log(bash);',
    "dags/shift.ts": dagFile("shift", 'd.task("a") >> d.task("b");'),
  });
  const { stdout } = await project.run("dags", "check", "--no-types");
  expect(stdout).toMatch(/forgot\.ts:1: .*dag is not defined/);
  expect(stdout).toMatch(/misplaced\.ts:1: .*"millrace\/operators"/);
  expect(stdout).toMatch(/shift\.ts:6: .*chain\(\)/);
});

import { existsSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { testProject } from "../support/cli.js";
import { BROKEN, dagFile, HANGING } from "./dags.js";

test("dags test -o json shows exact values, whatever the other files do, and makes no home", async () => {
  const body = `const odd = d.task("odd", () => { console.log("noise"); return [NaN, 2n ** 70n, new Date(0)]; });
    d.task("kinds", { inputs: { odd } }, ({ odd: [a, b, c] }) => [Number.isNaN(a), b === 2n ** 70n, c.getTime()]);`;
  const files = { "dags/a.ts": dagFile("values", body), "dags/hangs.ts": HANGING, "dags/broken.ts": BROKEN };
  const project = testProject(files, { env: { TZ: "Asia/Tokyo", MILLRACE_PARSE_TIMEOUT: "1h" } });
  const { code, stdout, stderr } = await project.run("dags", "test", "values", "-o", "json");
  const done = { map_index: -1, state: "success", try_number: 1, error: null };
  expect(JSON.parse(stdout)).toEqual({
    state: "success",
    tasks: [
      { task_id: "odd", ...done, value: ["NaN", "1180591620717411303424n", "1970-01-01T00:00:00.000Z"] },
      { task_id: "kinds", ...done, value: [true, true, 0] },
    ],
  });
  expect([code, stderr.includes("noise"), existsSync(project.path(".millrace"))]).toEqual([0, true, false]);
  expect(await project.run("dags", "test", "broken")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("broken.ts:2: not today"),
  });
});

test("a failed run exits with 1 after its retries, and shows no password", async () => {
  const body = `d.task("leak", { retries: 1, retryDelay: "1h" }, async (_, { connection }) => {
    const { password } = await connection("db");
    await bash\`echo \${password}\`;
    throw new Error("refused " + password);
  });`;
  const project = testProject(
    { "dags/a.ts": dagFile("leaky", body) },
    { env: { MILLRACE_CONN_DB: "postgres://me:hunter2secret@db/x" } },
  );
  const { code, stdout, stderr } = await project.run("dags", "test", "leaky", "--no-wait", "-o", "json");
  expect(code).toBe(1);
  expect(JSON.parse(stdout).tasks).toMatchObject([{ state: "failed", try_number: 2, error: "refused ***" }]);
  expect(stderr).toContain("│ ***");
  expect(stdout + stderr).not.toContain("hunter2secret");
  expect((await project.json("dags", "test", "leaky", "--mark-success-pattern", "le.*")).state).toBe("success");
});

test("an approval is never given silently, and saved files stay", async () => {
  const body = `d.task("save", { after: d.approval("ok", { prompt: "Ship it?" }) }, (_, { saveFile }) =>
    saveFile("out.txt", (path) => fs.writeFileSync(path, "kept")));`;
  const project = testProject({ "dags/a.ts": dagFile("gated", body) });
  expect(await project.run("dags", "test", "gated")).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("--approve"),
  });
  const [, path] = /Saved files\n +(.+)/.exec(await project.ok("dags", "test", "gated", "--approve"));
  expect(readFileSync(path, "utf8")).toBe("kept");
});

test("Ctrl-C cancels a run that is counting down to a retry", async () => {
  const project = testProject({
    "dags/a.ts": dagFile("slow", `d.task("t", { retries: 1, retryDelay: "1h" }, () => { throw new Error("x"); });`),
  });
  const running = project.start(["dags", "test", "slow"]);
  await running.printed(/again in (1h|59m)/);
  running.child.kill("SIGINT");
  expect(await running.ended).toMatchObject({ code: 1, stdout: expect.stringContaining("slow failed") });
});

test("a signal that npm passes on a second time still lets the teardown run", async () => {
  const body = `const made = d.setup("make", () => 1);
    const work = d.task("work", { after: made }, () => { console.log("working"); return until("never"); });
    d.teardown("drop", { after: [made, work] }, () => fs.writeFileSync("dropped", ""));`;
  const project = testProject({ "dags/a.ts": dagFile("tidy", body) });
  const running = project.start(["dags", "test", "tidy"]);
  await running.printed(/working/);
  // Two of one kind could be merged by the system.
  for (const signal of ["SIGINT", "SIGTERM"] as const) running.child.kill(signal);
  await running.ended;
  expect(existsSync(project.path("dropped"))).toBe(true);
});

test("tasks test runs the edited task on a run's inputs, and leaves the run alone", async () => {
  const version = (result: string) =>
    dagFile(
      "edit",
      `const items = d.task("items", () => [{ n: 1n }, { n: 2n }]);
      const file = d.task("file", (_, { saveFile }) => saveFile("in.txt", (path) => fs.writeFileSync(path, "hello")));
      d.task("use", { inputs: { item: each(items), file } }, async ({ item, file }, { run, params, openFile }) => ${result});`,
    ).replace("{ dag }", "{ dag, each }");
  const project = testProject({ "dags/a.ts": version(`"old"`) });
  await project.ok("dags", "trigger", "edit", "-r", "first", "-l", "2025-03-01", "-c", '{"region":"eu"}');
  const server = await project.standalone();
  await server.printed(/edit first: success/);
  project.write({
    "dags/a.ts": version(`[item.n, fs.readFileSync(await openFile(file), "utf8"), run.id, run.date, params.region]`),
  });

  const { tasks } = await project.json("tasks", "test", "edit", "use", "--from-run", "first", "--map-index", "1");
  expect(tasks).toMatchObject([{ map_index: 1, value: ["2n", "hello", "first", "2025-03-01", "eu"] }]);
  const stored = await (await server.client()).call(
    "GET /api/millrace/dags/{dag_id}/runs/{dag_run_id}/tasks/{task_id}",
    {
      params: { dag_id: "edit", dag_run_id: "first", task_id: "use" },
      query: { map_index: 1 },
    },
  );
  expect([stored.result?.text, stored.instance.try_number]).toEqual(['"old"', 1]);
  expect(await project.run("tasks", "test", "edit", "use")).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/--inputs.*--from-run/),
  });
});

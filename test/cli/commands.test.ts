import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { expect, test } from "vitest";
import { installed } from "../../src/installation.js";
import { testProject } from "../support/cli.js";
import { BROKEN, dagFile } from "./dags.js";

const DAILY = dagFile(
  "daily",
  `const load = d.task("load", { retries: 1, retryDelay: "10ms" }, (_, { params }) => {
    console.log("loading \\u001b]0;title\\u0007rows");
    if (params.fail) throw new Error("told to");
  });
  d.task("end", { after: load }, () => {});`,
  `{ schedule: "0 2 1 * *", description: "red \\u001b[31m" }`,
);
const failure = (code: number, text: string) => ({ code, stderr: expect.stringContaining(text) });

test("with no server, commands see the folder as it is, and say that work waits", async () => {
  const project = testProject({ "dags/a.ts": DAILY, "dags/broken.ts": BROKEN });
  expect(await project.json("dags", "list")).toMatchObject([{ dag_id: "daily", is_paused: false, owners: [] }]);
  expect(await project.run("dags", "list-import-errors")).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("broken.ts:2"),
  });
  rmSync(project.path("dags/broken.ts"));
  const before = await project.ok("dags", "list", "--columns", "description,last_parsed_time");
  expect(before).toContain("red \\u001b[31m");
  expect(await project.json("dags", "pause", "daily")).toEqual([{ dag_id: "daily", is_paused: true }]);
  expect(await project.ok("dags", "list", "--columns", "description,last_parsed_time")).toBe(before);

  expect(await project.run("dags", "trigger", "dialy")).toMatchObject(failure(1, 'Did you mean "daily"?'));
  expect(await project.run("dags", "trigger", "daily", "--wait")).toMatchObject(failure(1, "Nothing was started"));
  const conf = '{"id":12345678901234567890}';
  expect(await project.run("dags", "trigger", "daily", "-l", "2025-03-01", "-c", conf)).toMatchObject(
    failure(0, "No server is running"),
  );
  expect(await project.ok("dags", "state", "daily", "2025-03-01")).toBe(`queued, ${conf}\n`);
  expect(await project.ok("tasks", "failed-deps", "daily", "end")).toContain("No server is running.");
  expect(await project.ok("dags", "show", "daily", "--format", "mermaid")).toContain("n0 --> n1");
  expect(await project.ok("__complete", "--", "tasks", "logs", "da")).toBe("daily\n");
});

test("against a URL, it waits for runs and backfills, follows logs, clears and cleans", async () => {
  const project = testProject({ "dags/a.ts": DAILY });
  await project.ok("dags", "pause", "daily");
  const server = await project.standalone();
  const token = (await project.ok("users", "create-token", "-u", "admin")).trim();
  const remote = testProject({}, { env: { MILLRACE_URL: server.url, MILLRACE_TOKEN: token } });

  expect(await project.run("dags", "trigger", "daily", "-c", '{"fail":true}', "--wait")).toMatchObject(
    failure(1, "told to"),
  );
  expect(await remote.run("tasks", "clear", "daily", "-t", "load")).toMatchObject(failure(2, "--yes"));
  expect(await remote.run("tasks", "clear", "daily", "-t", "load", "-y")).toMatchObject(failure(0, "Cleared 1"));
  const log = await remote.run("tasks", "logs", "daily", "load", "--follow");
  expect(log).toMatchObject({
    stdout: expect.stringContaining("loading rows"),
    stderr: expect.stringMatching(/try 4.*failed/s),
  });

  const range = ["--dag-id", "daily", "--from-date", "2025-01-01", "--to-date", "2025-03-01"];
  expect(await remote.json("backfill", "create", ...range, "--wait")).toMatchObject([
    { state: "completed", success: 3 },
  ]);
  expect(await remote.json("dags", "list-runs", "-d", "daily", "-s", "2025-02-01", "-e", "2025-03-01")).toHaveLength(2);

  await project.ok("db", "backup", "copy.db");
  expect(await remote.ok("db", "clean", "--clean-before-timestamp", "2999-01-01", "-y")).toBe("Deleted 4 runs.\n");
  const restored = testProject({}, { env: { MILLRACE_DATABASE_URL: `sqlite:${project.path("copy.db")}` } });
  expect(await restored.json("dags", "list-runs", "daily")).toHaveLength(4);
  expect(await remote.run("dags", "list", "--token", "wrong")).toMatchObject(failure(1, "Invalid token"));
  expect(readdirSync(remote.folder)).toEqual([]);
});

test("variables, connections, pools and users survive a key rotation and an export", async () => {
  const project = testProject({ "dags/.keep": "" });
  await project.ok("variables", "set", "api_key", "one");
  await project.ok("variables", "set", "api_key", "two\nlines");
  await project.ok("connections", "add", "db", "--conn-uri", "postgres://me:hunter2secret@db:5432/dw");
  expect(await project.ok("secrets", "rotate")).toContain("2 secrets");
  expect(await project.ok("variables", "get", "api_key")).toBe("two\nlines\n");
  expect(await project.run("variables", "get", "api_kye")).toMatchObject(failure(1, 'Did you mean "api_key"?'));
  expect(await project.json("connections", "list")).toMatchObject([{ conn_id: "db", port: 5432, password: "***" }]);
  await project.ok("connections", "export", "all.yaml");
  expect(statSync(project.path("all.yaml")).mode & 0o777).toBe(0o600);
  await project.ok("connections", "import", "all.yaml", "--home", "other");
  expect(await project.json("connections", "get", "db", "--home", "other")).toMatchObject([
    { password: "hunter2secret" },
  ]);
  expect(await project.json("pools", "set", "api", "-1", "no limit")).toEqual([
    { pool: "api", slots: -1, description: "no limit", include_deferred: false },
  ]);
  await project.ok("users", "create", "-u", "ana", "-p", "long enough", "-r", "Op", "-e", "ana@example.com");
  expect(await project.json("users", "list")).toMatchObject([{ username: "ana", role: "op" }]);
});

test("mistakes get a sentence, and leave nothing in the folder", async () => {
  const project = testProject({}, { env: { MILLRACE_SECRET_KEY: "a key that is long enough" } });
  expect(await project.run("dags", "lsit")).toMatchObject(failure(2, "Did you mean list?"));
  expect(await project.run("dags", "trigger", "x", "-c", "[]")).toMatchObject(failure(2, "JSON object"));
  expect(await project.run("dags", "list")).toMatchObject(failure(1, "does not exist"));
  expect(await project.run("pools", "import", "none.json")).toMatchObject({
    code: 1,
    stderr: expect.not.stringContaining("    at "),
  });
  expect(await project.ok("config", "get-value", "core", "secret_key")).toBe("***\n");
  const closed = project.start(["config", "list"]);
  closed.child.stdout.destroy();
  expect(await closed.ended).toMatchObject({ code: 0, stderr: "" });
  expect(readdirSync(project.folder)).toEqual([]);
});

test("init writes a project that runs, and keeps what is there", async () => {
  const project = testProject({ "README.md": "mine", "package.json": '{"name":"mine","scripts":{"start":"own"}}' });
  await project.ok("init");
  const manifest = JSON.parse(readFileSync(project.path("package.json"), "utf8"));
  expect(manifest).toMatchObject({ name: "mine", scripts: { start: "own", test: "vitest run" } });
  const packed = execFileSync("tar", ["-tf", project.path(manifest.dependencies.millrace.replace("file:", ""))]);
  expect(String(packed)).toContain("package/dist/millrace.js");
  expect(String(packed)).toContain("package/python/millrace_airflow/tasks.py");
  expect(String(packed)).not.toMatch(/__pycache__|node_modules|\.millrace\/|tsbuildinfo/);
  expect(readFileSync(project.path("README.md"), "utf8")).toBe("mine");
  expect((await project.json("dags", "test", "daily_sales")).state).toBe("success");

  project.write({ "second/package.json": JSON.stringify({ dependencies: { millrace: `file:${installed()}` } }) });
  await project.ok("init", "second", "--example", "market-forecast");
  expect(["dags/market-forecast.ts", "vendor"].map((path) => existsSync(project.path("second", path)))).toEqual([
    true,
    false,
  ]);
  expect(await project.run("init", "third", "--example", "basic")).toMatchObject(failure(1, 'Did you mean "basics"?'));
});

test("dags check reports import errors and wrong types", async () => {
  const compilerOptions = { strict: true, types: [], lib: ["es5"] };
  const project = testProject({
    "tsconfig.json": JSON.stringify({ compilerOptions, files: ["dags/rate.ts"] }),
    "dags/rate.ts": 'export const rate: number = "high";',
    "dags/a.ts": DAILY,
  });
  expect(await project.run("dags", "check")).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/Loaded 1 DAG.*rate\.ts\(1/s),
  });
  project.write({ "dags/broken.ts": BROKEN });
  expect(await project.run("dags", "check", "--no-types")).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("broken.ts:2"),
  });
});

// Homes that released versions made, with make.ts. If this fails, mend the product or add a migration: never the home.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { extract } from "tar";
import { expect, test } from "vitest";
import { abusedProject } from "../abuse/support.js";
import { until } from "../faults/processes.js";
import { approve, isWaitingForApproval } from "./support.js";

const READ = ["1970-01-01T00:00:00.000Z 1180591620717411303424", [2, 4], "id\n1\n", true, "stored-connection".length];
const homes = readdirSync(import.meta.dirname).filter((name) => name.endsWith(".tar.gz"));

test("the first version's home is kept", () => expect(homes).toContain("0.1.0.tar.gz"));

test.each(homes)("the home in %s opens whole, and its work goes on", async (name) => {
  const project = abusedProject({});
  await extract({ file: join(import.meta.dirname, name), cwd: project.folder });
  await project.start();
  await project.signIn("keeper", "stored-user");
  project.token = readFileSync(project.path("token"), "utf8");
  const { api } = project;
  expect(await api.call("GET /api/millrace/me")).toMatchObject({ username: "keeper", role: "admin" });
  const resultOf = async (runId: string, taskId = "read") => (await project.task("kept", runId, taskId)).result?.text;

  expect(await project.ended("kept", "ended")).toMatchObject({ state: "success", conf: { region: "eu" } });
  expect(JSON.parse((await resultOf("ended")) ?? "")).toEqual(READ);
  expect(await resultOf("ended", "secret")).toBe('"***"');
  const { tries } = await project.task("kept", "ended", "flaky");
  expect(tries.map(({ error }) => error?.message)).toEqual(["The first try fails.", undefined]);
  expect(await project.log("kept", "ended", "flaky")).toBe("Try 2: żółć");

  expect((await api.call("POST /api/millrace/variables/export")).text).toContain("stored-variable");
  const connections = await api.call("POST /api/millrace/connections/export", { body: { format: "json" } });
  expect(connections.text).toContain("stored-connection");
  expect((await api.call("GET /api/v2/pools/{pool_name}", { params: { pool_name: "warehouse" } })).slots).toBe(3);
  expect((await api.call("GET /api/v2/assets/events")).total_entries).toBe(2);
  expect((await api.call("GET /api/v2/eventLogs", { query: { event: "trigger_dag_run" } })).total_entries).toBe(2);

  // The live run goes on with the code, values and file that were stored, and a new one starts beside it.
  for (const id of ["live", await project.trigger("kept")]) {
    await until("the approval", () => isWaitingForApproval(project, id));
    await approve(project, id);
    expect((await project.ended("kept", id)).state).toBe("success");
    expect(JSON.parse((await resultOf(id)) ?? "")).toEqual(READ);
  }
});

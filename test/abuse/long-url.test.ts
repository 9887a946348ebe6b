import { expect, test } from "vitest";
import { abusedProject, dagFile } from "./support.js";

test("a filter may list a hundred runs with the longest ids", async () => {
  const project = abusedProject({ "dags/one.js": dagFile('export const one = dag("one", {}, (d) => d.task("a"));') });
  await project.start();
  await project.loaded("one");
  const ids = Array.from({ length: 100 }, (_, index) => String(index).padStart(250, "x"));
  await project.trigger("one", ids[99]);
  const input = { params: { dag_id: "one" }, query: { run_id: ids } };
  expect((await project.api.call("GET /api/millrace/dags/{dag_id}/grid", input)).runs).toHaveLength(1);
});

import { expect, test } from "vitest";
import { abusedProject, dagFile } from "./support.js";

test("a filter may list a hundred DAGs with the longest ids", async () => {
  const project = abusedProject({ "dags/one.js": dagFile('export const one = dag("one", {}, (d) => d.task("a"));') });
  await project.start();
  await project.loaded("one");
  await project.trigger("one", "first");
  const query = { dag_ids: [...Array.from({ length: 100 }, (_, index) => String(index).padStart(250, "x")), "one"] };
  expect((await project.api.call("GET /api/v2/dagStats", { query })).dags).toMatchObject([{ dag_id: "one" }]);
});

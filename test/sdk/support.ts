import { dag } from "millrace";
import { DEFINITION } from "../../src/sdk/definition.js";

export function declare(build, options = {}) {
  const definition = dag("example", options, build)[DEFINITION];
  const { tasks } = definition.draft;
  return {
    ...definition,
    specs: Object.fromEntries(tasks.map((task) => [task.id, task])),
    edges: Object.fromEntries(tasks.map((task) => [task.id, task.upstream])),
    run: (id) => definition.tasks.get(id).run({}, {}),
  };
}

export const work = () => 1;

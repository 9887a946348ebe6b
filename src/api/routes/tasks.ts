import type { z } from "zod";
import { graphOf } from "../../store/views/versions.js";
import { collection, pageFrom, paging } from "../fields.js";
import { paginate, type Sorters } from "../lists.js";
import { requireDag, requireTask } from "../lookup.js";
import { route } from "../route.js";
import { showTasks, TaskShape } from "../shapes/task.js";

const TASK_SORTERS = {
  task_id: (task) => task.task_id,
  task_display_name: (task) => task.task_id,
  operator_name: (task) => task.operator_name,
  pool: (task) => task.pool,
  priority_weight: (task) => task.priority_weight,
  retries: (task) => task.retries,
} satisfies Sorters<z.output<typeof TaskShape>, string>;

export const routes = [
  route("GET /api/v2/dags/{dag_id}/tasks", {
    name: "get_tasks",
    summary: "List a DAG's tasks",
    access: "read",
    query: { order_by: paging(TASK_SORTERS).order_by },
    response: collection("tasks", TaskShape),
    async handle(call) {
      const { version } = await requireDag(call, call.params.dag_id);
      const tasks = showTasks(version, [...(await graphOf(call.platform.database, version.id)).tasks.values()]);
      const page = { ...pageFrom({ ...call.query, limit: 0, offset: 0 }, "task_id"), limit: tasks.length };
      return { tasks: paginate(tasks, TASK_SORTERS, page).items, total_entries: tasks.length };
    },
  }),
  route("GET /api/v2/dags/{dag_id}/tasks/{task_id}", {
    name: "get_task",
    summary: "Get a task",
    access: "read",
    response: TaskShape,
    async handle(call) {
      const { version } = await requireDag(call, call.params.dag_id);
      const task = await requireTask(call, version.id, call.params.task_id);
      const tasks = [...(await graphOf(call.platform.database, version.id)).tasks.values()];
      return showTasks(version, [task, ...tasks.filter(({ upstream }) => upstream.includes(task.id))])[0] as z.output<
        typeof TaskShape
      >;
    },
  }),
];

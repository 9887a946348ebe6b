import { writeFileSync } from "node:fs";
import { extname } from "node:path";
import { type Command, Option } from "@commander-js/extra-typings";
import { drawGraph, GRAPH_FORMATS, type GraphFormat, type GraphNode } from "../graphs.js";
import { withSession } from "../session.js";
import { note, say } from "../terminal/text.js";
import { UsageError } from "../usage.js";

const BY_EXTENSION: Record<string, GraphFormat> = { ".txt": "text", ".mmd": "mermaid", ".dot": "dot", ".gv": "dot" };

const drawing = (dags: Command, name: string) =>
  dags
    .command(name)
    .addOption(new Option("--format <format>", "how to draw it: text by default").choices(GRAPH_FORMATS))
    .option("-s, --save <file>", "write it to a .txt, .mmd or .dot file");

function show(nodes: GraphNode[], title: string, { format, save }: { format?: GraphFormat; save?: string }): void {
  const chosen = format ?? (save ? BY_EXTENSION[extname(save).toLowerCase()] : "text");
  if (!chosen)
    throw new UsageError(
      "--save takes a .txt, .mmd or .dot file. For a picture, pipe --format dot to Graphviz: dot -Tpng",
    );
  if (save) writeFileSync(save, `${drawGraph(nodes, title, chosen)}\n`);
  say(save ? `Wrote ${save}.` : drawGraph(nodes, title, chosen));
}

export function addGraphs(dags: Command): void {
  drawing(dags, "show")
    .description("draw a DAG's tasks")
    .argument("<dag_id>")
    .action((dag_id, flags, command) =>
      withSession(command, "dags", async ({ api }) => {
        const { tasks } = await api.call("GET /api/millrace/dags/{dag_id}/graph", { params: { dag_id } });
        const nodes = tasks.map(({ id, upstream, operator, role, mapped }) => {
          const traits = [operator !== "task" && operator !== role && operator, role, mapped && "mapped"].filter(
            Boolean,
          );
          return { id, upstream, label: traits.length > 0 ? `${id} (${traits.join(", ")})` : id };
        });
        show(nodes, dag_id, flags);
      }),
    );

  drawing(dags, "show-dependencies")
    .description("draw how assets link the DAGs")
    .action((flags, command) =>
      withSession(command, "dags", async ({ api }) => {
        const nodes = new Map<string, GraphNode>();
        const add = (id: string, upstream: string[]): unknown =>
          nodes.set(id, { id, label: id, upstream: [...new Set([...(nodes.get(id)?.upstream ?? []), ...upstream])] });
        for (const { name, producing_tasks, scheduled_dags } of (await api.call("GET /api/millrace/lineage")).assets) {
          const producers = producing_tasks.map(({ dag_id }) => dag_id);
          for (const producer of producers) add(producer, []);
          add(`asset ${name}`, producers);
          for (const { dag_id } of scheduled_dags) add(dag_id, [`asset ${name}`]);
        }
        if (nodes.size === 0) note("No DAG uses an asset.");
        else show([...nodes.values()], "dependencies", flags);
      }),
    );
}

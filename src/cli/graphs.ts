import { oneLine } from "./terminal/text.js";

export const GRAPH_FORMATS = ["text", "mermaid", "dot"] as const;
export type GraphFormat = (typeof GRAPH_FORMATS)[number];

export interface GraphNode {
  id: string;
  label: string;
  upstream: string[];
}

const edgesOf = (nodes: GraphNode[]): [from: string, to: string][] =>
  nodes.flatMap(({ id, upstream }) => upstream.map((parent): [string, string] => [parent, id]));

function asText(nodes: GraphNode[]): string[] {
  const width = nodes.reduce((most, { label }) => Math.max(most, label.length), 0);
  return nodes.map(({ label, upstream }) =>
    upstream.length > 0 ? `${label.padEnd(width)}  <- ${upstream.join(", ")}` : label,
  );
}

/** Nodes are numbered, since an id such as `end` is a word of Mermaid's. */
function asMermaid(nodes: GraphNode[]): string[] {
  const names = new Map(nodes.map(({ id }, index) => [id, `n${index}`]));
  const escaped = (text: string): string => text.replace(/["#<>&`]/g, (character) => `#${character.charCodeAt(0)};`);
  return [
    "flowchart LR",
    ...nodes.map(({ id, label }) => `  ${names.get(id)}["${escaped(label)}"]`),
    ...edgesOf(nodes).map(([from, to]) => `  ${names.get(from)} --> ${names.get(to)}`),
  ];
}

function asDot(nodes: GraphNode[], title: string): string[] {
  const quoted = JSON.stringify;
  return [
    `digraph ${quoted(title)} {`,
    "  rankdir=LR",
    "  node [shape=box, style=rounded]",
    ...nodes.map(({ id, label }) => `  ${quoted(id)} [label=${quoted(label)}]`),
    ...edgesOf(nodes).map(([from, to]) => `  ${quoted(from)} -> ${quoted(to)}`),
    "}",
  ];
}

export const drawGraph = (nodes: GraphNode[], title: string, format: GraphFormat): string =>
  ({ text: asText, mermaid: asMermaid, dot: asDot })[format](nodes, title).map(oneLine).join("\n");

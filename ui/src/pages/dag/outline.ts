// Tasks within their groups, as the rows of a tree.
import { useState } from "react";
import type { Grid } from "../../lib/shapes.js";

export interface Row {
  id: string;
  /** Without its group's prefix. */
  name: string;
  depth: number;
  parent: string | null;
  mapped: boolean;
  isGroup: boolean;
  /** The places in `tasks` of the task, or of all that the group holds. */
  places: number[];
}

/** Each group stands where its first task would. With `filter`, only the tasks that hold that text are kept. */
export function outline(
  { tasks, groups }: Pick<Grid, "tasks" | "groups">,
  folded: ReadonlySet<string>,
  filter = "",
): Row[] {
  const groupById = new Map(groups.map((group) => [group.id, group]));
  const rowOfGroup = new Map<string, Row>();
  const children = new Map<string | null, Row[]>();
  function add(id: string, parent: string | null, mapped: boolean, isGroup: boolean): Row {
    const above = parent === null ? undefined : groupRow(parent);
    const name = parent !== null && id.startsWith(`${parent}.`) ? id.slice(parent.length + 1) : id;
    const row = { id, name, parent, mapped, isGroup, depth: above ? above.depth + 1 : 0, places: [] };
    if (!children.get(parent)?.push(row)) children.set(parent, [row]);
    return row;
  }
  function groupRow(id: string): Row {
    const group = groupById.get(id);
    if (!rowOfGroup.has(id)) rowOfGroup.set(id, add(id, group?.parent ?? null, group?.mapped ?? false, true));
    return rowOfGroup.get(id) as Row;
  }
  for (const [place, { id, group, mapped }] of tasks.entries()) {
    if (!id.toLowerCase().includes(filter.toLowerCase())) continue;
    let row: Row | undefined = add(id, group, mapped, false);
    for (; row; row = row.parent === null ? undefined : rowOfGroup.get(row.parent)) row.places.push(place);
  }
  const under = (parent: string | null): Row[] =>
    (children.get(parent) ?? []).flatMap((row) =>
      row.isGroup && !folded.has(row.id) ? [row, ...under(row.id)] : [row],
    );
  return under(null);
}

export interface Folding {
  folded: ReadonlySet<string>;
  toggle(id: string): void;
  set(ids: ReadonlySet<string>): void;
}

export function useFolding(): Folding {
  const [folded, set] = useState<ReadonlySet<string>>(new Set());
  const [toggle] = useState(
    () => (id: string) => set((now) => new Set(now.has(id) ? [...now].filter((other) => other !== id) : [...now, id])),
  );
  return { folded, toggle, set };
}

// Searching, sorting and paging what is few enough to hold in memory, with the meaning that they have in SQL.
import { alternatives, type Listed, type Page, type Search } from "../store/views/sql.js";

export type Sorters<Item, Key extends string> = Record<Key, (item: Item) => string | number | null | undefined>;

/** Each piece between two `%` is found in turn, so no pattern can make this slow. */
function isLike(text: string, term: string): boolean {
  const pieces = term.match(/(\\.|[^%])+/gs) ?? [];
  let position = 0;
  return pieces.every((piece) => {
    const source = piece.replace(/\\?./gsu, (part) =>
      part === "_" ? "." : `\\u{${[...part].at(-1)?.codePointAt(0)?.toString(16)}}`,
    );
    const pattern = Object.assign(new RegExp(source, "gisu"), { lastIndex: position });
    const matched = pattern.test(text);
    position = pattern.lastIndex;
    return matched;
  });
}

export function matches(text: string, { contains, prefix }: Search = {}): boolean {
  return (
    (contains === undefined || alternatives(contains).some((term) => isLike(text, term))) &&
    (prefix === undefined || alternatives(prefix).some((term) => text.startsWith(term)))
  );
}

/** Whether `value` passes a filter that may not have been given. */
export const passes = <T>(wanted: T | T[] | undefined, value: T): boolean =>
  wanted === undefined || (Array.isArray(wanted) ? wanted.includes(value) : wanted === value);

export function paginate<Item, Key extends string>(
  items: Item[],
  sorters: Sorters<Item, Key>,
  { order, limit, offset }: Page<NoInfer<Key>>,
): Listed<Item> {
  const sorted = items.toSorted((first, second) => {
    for (const { by, descending } of order) {
      const [a, b] = [sorters[by](first) ?? null, sorters[by](second) ?? null];
      if (a === b) continue;
      if (a === null || b === null) return a === null ? 1 : -1;
      return a < b === descending ? 1 : -1;
    }
    return 0;
  });
  return { items: sorted.slice(offset, offset + limit), total: items.length };
}

export function groupBy<Item, Key>(items: Iterable<Item>, keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}

/** Adds up counts by state. A state that `states` lists is there even when it has none. */
export function sumByState<State extends string>(
  counts: { state: string; count: number }[],
  states: readonly State[],
): Record<State, number> {
  const sums: Record<string, number> = Object.fromEntries(states.map((state) => [state, 0]));
  for (const { state, count } of counts) sums[state] = (sums[state] ?? 0) + count;
  return sums;
}

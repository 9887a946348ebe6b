/** Edits between two words, where swapping two neighbours counts as one. */
function distance(from: string, to: string): number {
  let twoBack: number[] = [];
  let previous = Array.from({ length: to.length + 1 }, (_, column) => column);
  const at = (cells: number[], column: number): number => cells[column] ?? Number.POSITIVE_INFINITY;
  for (let row = 1; row <= from.length; row++) {
    const current = [row];
    for (let column = 1; column <= to.length; column++) {
      const swapped = from[row - 1] === to[column - 2] && from[row - 2] === to[column - 1];
      current[column] = Math.min(
        at(previous, column) + 1,
        at(current, column - 1) + 1,
        at(previous, column - 1) + (from[row - 1] === to[column - 1] ? 0 : 1),
        swapped ? at(twoBack, column - 2) + 1 : Number.POSITIVE_INFINITY,
      );
    }
    [twoBack, previous] = [previous, current];
  }
  return at(previous, to.length);
}

const plain = (word: string): string => word.toLowerCase().replace(/[_-]/g, "");

/** The candidate that `word` is most likely a misspelling of, if any is near. Case, `_` and `-` are ignored. */
export function closest(word: string, candidates: Iterable<string>): string | undefined {
  const wanted = plain(word);
  let best: string | undefined;
  let limit = Math.max(1, Math.floor(wanted.length / 3)) + 1;
  for (const candidate of candidates) {
    const offered = plain(candidate);
    if (Math.abs(offered.length - wanted.length) >= limit) continue;
    const edits = distance(wanted, offered);
    if (edits < limit) [best, limit] = [candidate, edits];
  }
  return best;
}

/** A sentence to append to a message, with its leading space: ` Did you mean "retries"?`. Empty if nothing is near. */
export function didYouMean(word: string, candidates: Iterable<string>): string {
  const match = closest(word, candidates);
  return match === undefined ? "" : ` Did you mean "${match}"?`;
}

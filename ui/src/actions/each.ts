/** One at a time. A refusal does not stop the rest, and all refusals are reported together. */
export async function forEach<Item>(items: Item[], work: (item: Item) => Promise<unknown>): Promise<void> {
  const errors: Error[] = [];
  for (const item of items) await work(item).catch((error) => errors.push(error));
  if (errors.length === 0) return;
  if (items.length === 1) throw errors[0];
  const reasons = [...new Set(errors.map(({ message }) => message))].slice(0, 5);
  throw new Error([`${items.length - errors.length} of ${items.length} were done.`, ...reasons].join("\n"));
}

// What the routes of variables and connections have in common.
import type { Collection, Entry } from "../services/secrets/collection.js";
import type { Listed, Page, Search } from "../store/views/sql.js";
import { matches, paginate, type Sorters } from "./lists.js";

/** Sorted as they are shown, so that the order tells nothing of a secret. */
export async function listSecrets<Fields, Key extends string>(
  secrets: Collection<Fields>,
  search: Search | undefined,
  sorters: Sorters<Entry<Fields>, Key>,
  page: Page<NoInfer<Key>>,
): Promise<Listed<Entry<Fields> & { unreadable?: string }>> {
  const { entries } = await secrets.list({ limit: 2 ** 31 - 1 });
  return paginate(
    entries.filter(({ id }) => matches(id, search)),
    sorters,
    page,
  );
}

/** One whose key is lost exists too. */
export const exists = (secrets: Collection<unknown>, id: string): Promise<boolean> =>
  secrets.find(id).then(Boolean, () => true);

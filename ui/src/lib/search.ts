// What a view shows is in its URL.
import { useLocation, useNavigate, useSearchParams } from "react-router";
import type { Operation, QueryOf } from "./api.js";
import { type Search, withSearch } from "./paths.js";

export const PAGE_SIZE = 50;

export function useSearch(): [URLSearchParams, (changes: Search) => void] {
  const [search] = useSearchParams();
  const { pathname } = useLocation();
  const navigate = useNavigate();
  function change(changes: Search): void {
    const now = new URLSearchParams(window.location.search);
    const kept = Object.fromEntries([...now.keys()].map((name) => [name, now.getAll(name)]));
    // Any other change leads back to the first page.
    void navigate(withSearch(pathname, { ...kept, offset: undefined, ...changes }), { replace: true });
  }
  return [search, change];
}

/** A list's filters, order and page, which have the API's own names in the URL. The server checks their values. */
export function useListQuery<Id extends Operation>(
  names: (keyof QueryOf<Id> & string)[],
  defaults: QueryOf<Id>,
): QueryOf<Id> {
  const [search] = useSearch();
  const given = [...names, "order_by", "offset"].filter((name) => search.has(name));
  return { limit: PAGE_SIZE, ...defaults, ...Object.fromEntries(given.map((name) => [name, search.getAll(name)])) };
}

import { MAX_PAGE, type ResultOf, useApi } from "./api.js";

type Me = ResultOf<"GET /api/millrace/me">;
export type Permission = Me["permissions"][number];

export const useMe = (): Me | undefined => useApi("GET /api/millrace/me", {}, { fixed: true }).data;

export const useMay = (permission: Permission): boolean => useMe()?.permissions.includes(permission) ?? false;

/** For lists that span DAGs. Under grants, only the server can say which of them may be changed. */
export function useCanWrite(): (about: { dag_id: string }) => boolean {
  const [granted, mayWrite] = [Boolean(useMe()?.grants), useMay("write")];
  const query = { limit: MAX_PAGE, runs: 1, exclude_stale: false };
  const { data } = useApi("GET /api/millrace/dags", { query }, { enabled: granted && mayWrite });
  return ({ dag_id }) => (granted ? Boolean(data?.dags.find((dag) => dag.dag_id === dag_id)?.can_write) : mayWrite);
}

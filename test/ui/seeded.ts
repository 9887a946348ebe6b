import { afterAll, beforeAll } from "vitest";
import { startProvider } from "../support/oidc.js";
import { freePort } from "../support/servers.js";
import { DAGS, PASSWORD } from "./dags.js";
import { useSite } from "./support.js";

export const NIGHT = "night:2025-01-01T02:00+01:00";
export const LOAD = `/dags/nightly/runs/${encodeURIComponent(NIGHT)}/tasks/load`;

const PEOPLE = { ana: { preferred_username: "ana", groups: ["data"] }, bo: { preferred_username: "bo" } };

/** A site under a sub-path, with a failed night, a viewer, a waiting approval and single sign-on. */
export function useSeededSite(chromium: string) {
  let provider: Awaited<ReturnType<typeof startProvider>>;
  afterAll(() => provider?.close());
  const { site, visit, go } = useSite(chromium, async () => {
    const port = await freePort();
    const baseUrl = `http://127.0.0.1:${port}/team/millrace`;
    provider = await startProvider(baseUrl, PEOPLE);
    return { files: DAGS, settings: { port, baseUrl, ...provider.settings, oidcRoles: "data=user" } };
  });
  beforeAll(async () => {
    const { api, run } = site;
    await api.call("POST /api/v2/connections", {
      body: { connection_id: "warehouse", conn_type: "postgres", password: PASSWORD },
    });
    await api.call("POST /api/millrace/users", { body: { username: "vera", password: PASSWORD, role: "viewer" } });
    await run("nightly", { runId: NIGHT });
    for (const dagId of ["tables", "values"]) await run(dagId, { runId: "one" });
    await site.when(
      await site.trigger("release", { runId: "one" }),
      ({ states }) => states.sign_off === "awaiting_input",
    );
  });

  return { site, visit, go };
}

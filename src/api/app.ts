import type { Context } from "hono";
import { Hono } from "hono/tiny";
import { getPath } from "hono/utils/url";
import type { Platform } from "../engine/platform.js";
import { type Audit, auditLog } from "../services/access/audit.js";
import { errorResponse, notFound } from "./errors.js";
import { GROUPS, type Group } from "./groups.js";
import { type Bindings, basePathOf, demand, EVERY, identify, NOBODY, refuseCrossSite } from "./guard.js";
import { inputReader } from "./input.js";
import { toJson } from "./json.js";
import type { AnyRoute, AuditFacts, Call } from "./route.js";

export type App = Hono<{ Bindings: Bindings }>;

export interface AppOptions {
  /** Answers the paths that are not the API's. */
  pages?: (http: Context) => Promise<Response>;
}

/** These names may hold slashes. */
const PATTERNS: Record<string, string> = { variable_key: "{.+}", pool_name: "{.+}", xcom_key: "{.+}" };

function handlerOf(route: AnyRoute, platform: Platform, audit: Audit): (http: Context) => Promise<Response> {
  const input = inputReader(route);
  const changes = !route.id.startsWith("GET");
  return async (http) => {
    if (changes) refuseCrossSite(platform, http);
    const caller = route.access === "public" ? NOBODY : await identify(platform, http);
    const params = input.params(http);
    const { dag_id, dag_run_id, task_id, map_index, ...others } = params;
    const dagId = dag_id === EVERY ? undefined : (dag_id as string | undefined);
    if (route.access !== "public") demand(caller.principal, route.access, dagId);

    let facts: AuditFacts | false = changes && {};
    const call: Call = {
      ...caller,
      ...(await input.rest(http)),
      platform,
      http,
      params,
      audit(more) {
        facts = more && { ...facts, ...more };
      },
    };
    http.header("cache-control", "no-store");
    http.header("x-content-type-options", "nosniff");
    const result = await route.handle(call as never);
    if (facts) {
      const about = { dagId, runId: dag_run_id, taskId: task_id, mapIndex: map_index } as AuditFacts;
      const { extra, ...rest } = facts as AuditFacts;
      const owner = caller.principal.username;
      await audit({ event: route.name, owner, ...about, ...rest, extra: { ...others, ...extra, via: caller.via } });
    }
    if (result instanceof Response) {
      // Hono answers a HEAD by dropping the body, which would leave its file or listener open.
      if (http.req.raw.method === "HEAD") await result.body?.cancel();
      return result;
    }
    if (!route.response) return http.body(null, 204);
    return http.body(toJson(result), route.status ?? 200, { "content-type": "application/json" });
  };
}

export function createApp(platform: Platform, { pages }: AppOptions = {}): App {
  const base = basePathOf(platform);
  const audit = auditLog(platform.database);

  function unknown(http: Context): never {
    throw notFound(`There is no route ${http.req.method} ${http.req.path}. The routes are listed at ${base}/docs.`);
  }

  function newApp(): App {
    // A proxy may pass the sub-path on, or strip it.
    const withoutBase = (path: string): string =>
      `${path}/`.startsWith(`${base}/`) ? path.slice(base.length) || "/" : path;
    const app: App = new Hono({ getPath: (request) => withoutBase(getPath(request)) });
    return app.onError((error, http) => errorResponse(error, `${http.req.method} ${http.req.path}`));
  }

  async function mount(group: Group): Promise<App> {
    const app = newApp();
    for (const route of (await group.load()).routes as AnyRoute[]) {
      const [method = "", path = ""] = route.id.split(" ");
      const pattern = path.replace(/\{(\w+)\}/g, (_, name) => `:${name}${PATTERNS[name] ?? ""}`);
      app.on(method, pattern, handlerOf(route, platform, audit));
    }
    return app.all("*", unknown);
  }

  const mounted = new Map<Group, Promise<App>>();
  let forWorkers: Promise<App> | undefined;
  return newApp().all("*", async (http) => {
    const { path } = http.req;
    const group = GROUPS.find(({ paths }) => paths.test(path));
    if (group) {
      const app = mounted.get(group) ?? mount(group);
      mounted.set(group, app);
      return (await app).fetch(http.req.raw, http.env);
    }
    if (path.startsWith("/api/worker/")) {
      forWorkers ??= import("./worker-routes.js").then((routes) =>
        routes.mountWorkerRoutes(newApp(), platform).all("*", unknown),
      );
      return (await forWorkers).fetch(http.req.raw, http.env);
    }
    if (path.startsWith("/api/v1/")) return http.json({ error: "There is no /api/v1. Use /api/v2." }, 404);
    return pages && http.req.method === "GET" && !/^\/(api|auth)\//.test(path) ? pages(http) : unknown(http);
  });
}

import { onTestFinished } from "vitest";
import { type Client, createClient } from "../../src/api/client.js";
import { GROUPS } from "../../src/api/groups.js";
import type { AnyRoute } from "../../src/api/route.js";
import { serve } from "../../src/api/server.js";
import type { Grant, Role } from "../../src/model/access.js";
import { issueToken } from "../../src/services/access/tokens.js";
import { saveUser } from "../../src/store/users.js";
import { testEngine } from "../support/engine.js";
import type { EngineOptions } from "../support/live-engine.js";

export const ROUTES: AnyRoute[] = (await Promise.all(GROUPS.map(({ load }) => load()))).flatMap(({ routes }) => routes);

export const DAGS = {
  "sales.ts": `
    import { writeFile } from "node:fs/promises";
    import { asset, dag, each } from "millrace";
    import { z } from "zod";
    const orders = asset("file:///sales_orders");
    const params = z.object({ region: z.enum(["eu", "us"]).default("eu"), broken: z.boolean().default(false) });
    export const sales = dag("sales_daily", { params, tags: ["sales_tag"], owner: "ana", schedule: "0 2 1 1 *" }, (d) => {
      const regions = d.task("extract", async (_, { params, xcom, record, saveFile }) => {
        console.log("extracting " + params.region);
        record("sql", "select 1");
        await xcom.push("when", new Date(0));
        await saveFile("report.html", (path) => writeFile(path, "<h1>Sales</h1>"));
        return ["north", "south"];
      });
      const sizes = d.task("measure", { inputs: { region: each(regions) } }, ({ region }) => region.length);
      d.task("load", { inputs: { sizes }, produces: [orders] }, ({ sizes }, { params }) => {
        if (params.broken) throw new Error("The warehouse is full");
        return { rows: sizes.length };
      });
    });
    export const report = dag("sales_report", { schedule: orders }, (d) => void d.task("count", () => 1));
    export const release = dag("sales_release", { onFailure: () => console.log("told") }, (d) => {
      d.task("ship", { after: d.approval("sign_off", { prompt: "Ship it?" }) }, () => "shipped");
    });`,
  "open.ts": `
    import { dag } from "millrace";
    export const open = dag("open_hello", { tags: ["open"] }, (d) => void d.task("hello", () => "hi"));`,
};

/** Checks every JSON answer against its route's schema, which is what the OpenAPI document promises. */
function checking(client: Client): Client {
  const call = async (id, input) => {
    const result = await client.call(id, input);
    ROUTES.find((route) => route.id === id)?.response?.parse(result);
    return result;
  };
  return { ...client, call } as Client;
}

/** The real engine behind the real server, on a free port. */
export async function testServer({
  files = DAGS,
  settings,
  uiFolder,
  ...options
}: Partial<EngineOptions> & { uiFolder?: string } = {}) {
  const engine = await testEngine({ ...options, files, settings: { port: 0, ...settings } });
  const { platform } = engine;
  const server = await serve(platform, { uiFolder });
  onTestFinished(() => server.close());
  const url = `http://127.0.0.1:${platform.settings.port}`;

  async function as(role: Role, grants: Grant[] | null = null, username = `${role}${grants?.length ?? ""}`) {
    await saveUser(platform.database, { username, role, grants, passwordHash: null, identity: null, createdAt: 0 });
    const { token } = await issueToken(platform.database, { username, kind: "api" });
    const raw = (path: string, init: RequestInit = {}) =>
      fetch(`${url}${path}`, { ...init, headers: { authorization: `Bearer ${token}`, ...init.headers } });
    return { ...checking(createClient({ baseUrl: url, token })), token, raw };
  }

  return { ...engine, url, as, admin: await as("admin"), anonymous: checking(createClient({ baseUrl: url })) };
}

/** The status and message of a call that is refused. */
export const refusal = (call: Promise<unknown>) =>
  call.then(
    () => "accepted",
    ({ status, message }) => `${status} ${message}`,
  );

export async function* linesOf(response: Response) {
  let rest = "";
  for await (const text of response.body?.pipeThrough(new TextDecoderStream()) ?? []) {
    const lines = (rest + text).split("\n");
    rest = lines.pop() ?? "";
    yield* lines;
  }
}

/** Keeps cookies and follows redirects, as a browser does. */
export function browser() {
  const cookies = new Map<string, string>();
  return async function visit(address: string, init: RequestInit = {}): Promise<Response> {
    const cookie = [...cookies].map((pair) => pair.join("=")).join("; ");
    const response = await fetch(address, { ...init, redirect: "manual", headers: { cookie, ...init.headers } });
    for (const line of response.headers.getSetCookie()) {
      const [, name, value] = /^([^=]+)=([^;]*)/.exec(line) ?? [];
      if (value) cookies.set(name, value);
      else cookies.delete(name);
    }
    const location = response.headers.get("location");
    return location ? visit(new URL(location, address).href) : response;
  };
}

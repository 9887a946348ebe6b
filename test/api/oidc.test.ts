import { once } from "node:events";
import { createServer } from "node:http";
import Provider from "oidc-provider";
import { expect, onTestFinished, test } from "vitest";
import { browser, testServer } from "./support.js";

/** Millrace beside a real provider, whose development pages take any login. */
async function withProvider(settings: object, people: Record<string, object>) {
  const listener = createServer();
  await once(listener.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void listener.close().closeAllConnections());
  const oidcIssuer = `http://127.0.0.1:${listener.address().port}`;
  const server = await testServer({
    files: {},
    settings: { oidcIssuer, oidcClientSecret: "made-up", oidcScopes: "openid profile groups", ...settings },
  });
  const provider = new Provider(oidcIssuer, {
    clients: [{ client_id: "millrace", client_secret: "made-up", redirect_uris: [`${server.url}/auth/oidc/callback`] }],
    claims: { profile: ["preferred_username"], groups: ["groups"] },
    pkce: { required: () => true },
    ttl: { Interaction: 600, Session: 600, Grant: 600, AccessToken: 600, IdToken: 600 },
    findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...people[sub] }) }),
  });
  listener.on("request", provider.callback());

  /** Answers who Millrace says is signed in, or why nobody is. */
  async function signIn(login: string) {
    const visit = browser();
    let page = await visit(`${server.url}/auth/oidc/login?next=/api/millrace/me`);
    for (const prompt of ["login", "consent"]) {
      page = await visit(page.url, { method: "POST", body: new URLSearchParams({ prompt, login, password: "any" }) });
    }
    return new URL(page.url).searchParams.get("error") ?? page.json();
  }
  return { ...server, signIn };
}

test("groups give the role, at each sign-in", async () => {
  const people = {
    1: { preferred_username: "ana", groups: ["data", "platform"] },
    2: { preferred_username: "bo", groups: ["sales"] },
    3: { preferred_username: "admin", groups: ["data"] },
  };
  const { signIn, anonymous, url } = await withProvider({ oidcRoles: "data=user,platform=op" }, people);
  expect(await anonymous.call("GET /auth/methods")).toEqual({ oidc: true });
  expect(await signIn("1")).toMatchObject({ username: "ana", role: "op", has_password: false });
  people[1] = { preferred_username: "renamed", groups: ["data"] };
  expect(await signIn("1")).toMatchObject({ username: "ana", role: "user" });
  people[1].groups = [];
  expect(await signIn("1")).toContain("has no role here");
  expect(await signIn("2")).toContain("has no role here");
  expect(await signIn("3")).toContain('Another user is already called "admin"');

  expect((await browser()(`${url}/auth/oidc/callback?code=a&state=b`)).url).toContain("did+not+start+in+this+browser");
  const visit = browser();
  await visit(`${url}/auth/oidc/login`);
  expect((await visit(`${url}/auth/oidc/callback?code=a&state=another`)).url).toContain("provider+failed");
});

test("without groups, people start with the default role and keep the one that an admin gives", async () => {
  const { signIn, admin } = await withProvider({ oidcDefaultRole: "viewer" }, { 1: { preferred_username: "ana" } });
  expect(await signIn("1")).toMatchObject({ role: "viewer" });
  await admin.call("PATCH /api/millrace/users/{username}", { params: { username: "ana" }, body: { role: "op" } });
  expect(await signIn("1")).toMatchObject({ role: "op" });
  expect(JSON.stringify(await admin.call("GET /api/v2/config"))).not.toContain("made-up");
});

import { expect, onTestFinished, test } from "vitest";
import { startProvider } from "../support/oidc.js";
import { freePort } from "../support/servers.js";
import { browser, testServer } from "./support.js";

async function withProvider(settings: object, people: Record<string, object>) {
  const port = await freePort();
  const provider = await startProvider(`http://127.0.0.1:${port}`, people);
  onTestFinished(provider.close);
  const server = await testServer({ files: {}, settings: { port, ...provider.settings, ...settings } });

  /** Answers who Millrace says is signed in, or why nobody is. */
  async function signIn(login: string) {
    const visit = browser();
    const form = await visit(`${server.url}/auth/oidc/login?next=/api/millrace/me`);
    const page = await visit(form.url, { method: "POST", body: new URLSearchParams({ login }) });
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

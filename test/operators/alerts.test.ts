import { context } from "millrace";
import { notify } from "millrace/operators";
import { expect, test } from "vitest";
import { sendAlert } from "../../src/operators/alerts/send-alert.js";
import { testEngine } from "../support/engine.js";
import { httpServer } from "../support/http.js";
import { smtpServer } from "../support/smtp.js";
import { attempt, inTask } from "./in-task.js";

const failing = (options) => `
  import { dag } from "millrace";
  import { notify } from "millrace/operators";
  export default dag("nightly", ${options}, (d) => {
    d.task("load", { retries: 1, retryDelay: "1ms" }, () => {
      console.log("row 7 is <odd>");
      throw new Error("<b>disk</b> full <!channel>");
    });
  });
`;

async function receivers() {
  const [mail, slack, hook] = [await smtpServer(), await httpServer(), await httpServer()];
  const env = {
    MILLRACE_CONN_SMTP_DEFAULT: mail.uri,
    MILLRACE_CONN_CHAT: JSON.stringify({ conn_type: "slackwebhook", password: `${slack.url}/services/T0/B0/x` }),
    MILLRACE_CONN_PAGER: `${hook.url}/hooks/1?X-Api-Key=k3y`,
  };
  return { mail, slack, hook, env };
}

test("a failed run is told once on each channel, with the error, the log's end and a link", async () => {
  const { mail, slack, hook, env } = await receivers();
  const options = `{ onFailure: [notify.email("ops@example.com"), notify.slack("chat"), notify.webhook("pager")] }`;
  const engine = await testEngine({ files: { "nightly.ts": failing(options) }, env });
  await engine.run("nightly", { runId: "first" });
  await engine.callbacks();
  expect([mail, slack, hook].map(({ received }) => received.length)).toEqual([1, 1, 1]);

  expect(hook.received[0]).toMatchObject({ method: "POST", url: "/hooks/1", headers: { "x-api-key": "k3y" } });
  const event = JSON.parse(hook.received[0].body);
  expect(event).toMatchObject({
    kind: "failure",
    dagId: "nightly",
    run: { id: "first" },
    error: expect.stringContaining("<b>disk</b> full"),
    logTail: expect.stringContaining("row 7 is <odd>"),
    url: expect.stringMatching(/^http.*nightly.*first/),
  });

  const [{ subject, text, html, recipients }] = mail.received;
  expect([subject, recipients]).toEqual(["[Millrace] Task load of nightly failed", ["ops@example.com"]]);
  for (const part of ["<b>disk</b> full", "row 7 is <odd>", event.url]) expect(text).toContain(part);
  expect(html).toContain("&#60;b&#62;disk");
  expect(html).not.toMatch(/<b>|<odd>/);

  const [{ url, body }] = slack.received;
  expect(url).toBe("/services/T0/B0/x");
  for (const part of ["full &lt;!channel&gt;", "row 7", `<${event.url}|`]) expect(body).toContain(part);
  expect(body).not.toContain("<!channel>");
});

test("one setting alerts on every DAG's failures and on import errors", async () => {
  const { mail, slack, hook, env } = await receivers();
  const engine = await testEngine({
    files: { "nightly.ts": failing("{}") },
    env: { ...env, MILLRACE_ALERTS: "email:ops@example.com, slack:chat,webhook:pager" },
  });
  await engine.run("nightly");
  expect((await mail.next()).subject).toContain("nightly failed");
  expect((await slack.next()).body).toContain("nightly failed");
  expect(JSON.parse((await hook.next()).body)).toMatchObject({ kind: "failure", dagId: "nightly" });

  engine.write({ "broken.ts": 'import "millrace";\nthrow new Error("no such table");' });
  expect(await mail.next()).toMatchObject({
    subject: "[Millrace] broken.ts does not load",
    text: expect.stringContaining("no such table"),
  });
  expect((await slack.next()).body).toContain("no such table");
  expect(JSON.parse((await hook.next()).body)).toMatchObject({ kind: "import_error", file: "broken.ts" });
});

const eventWith = (fields) => ({
  kind: "failure",
  dagId: "d",
  run: context().run,
  url: "http://localhost/",
  ...fields,
});

test("Slack gets no text over its limit, and a token joins the host as in Airflow", async () => {
  const slack = await httpServer();
  const connections = { chat: { type: "slackwebhook", host: `${slack.url}/services`, password: "/T0/B0/x" } };
  await inTask(() => notify.slack("chat")(eventWith({ logTail: `first${"<".repeat(9000)}last` })), { connections });
  const { url, body } = await slack.next();
  const { text } = JSON.parse(body).blocks.at(-1).text;
  expect(url).toBe("/services/T0/B0/x");
  expect(text).toMatch(/first.*last$/s);
  expect(text.length).toBeLessThanOrEqual(3000);
});

test("a webhook that refuses is a failure, which does not show its path", async () => {
  const hook = await httpServer((_, response) => response.writeHead(404).end("no_service"));
  const connections = { pager: `${hook.url}/hooks/t0ken` };
  const result = await attempt(() => notify.webhook("pager")(eventWith({})), { connections });
  expect(result.error).toContain('(connection "pager") answered 404 Not Found: no_service');
  expect(JSON.stringify(result)).not.toContain("t0ken");
});

test("an unknown kind of address is named", async () => {
  await expect(inTask(() => sendAlert("sms:555", eventWith({})))).rejects.toThrow('"sms:555" is no alert address');
});

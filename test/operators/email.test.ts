import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { email, html } from "millrace/operators";
import { expect, test } from "vitest";
import { smtpOptions } from "../../src/operators/email/smtp-options.js";
import { tempFolder } from "../support/folders.js";
import { smtpServer } from "../support/smtp.js";
import { inTask } from "./in-task.js";

const login = { user: "etl@example.com", password: "p@ss/word" };
const message = { to: "ana@example.com", subject: "Report", text: "Hello" };
const send = (uri, changes) => inTask(() => email({ ...message, ...changes }), { connections: { smtp_default: uri } });

test("logs in over STARTTLS, and sends each kind of attachment", async () => {
  const server = await smtpServer({ login });
  const path = join(tempFolder({ "a.csv": "from a path" }), "a.csv");
  const body = async (_, { saveFile }) => {
    const saved = await saveFile("b.csv", (scratch) => writeFileSync(scratch, "saved"));
    await email({ ...message, bcc: "bo@example.com", attachments: [path, saved, { name: "å.txt", content: "made" }] });
  };
  await inTask(body, { connections: { smtp_default: server.uri } });
  const mail = await server.next();
  expect(mail).toMatchObject({
    secure: true,
    from: { address: login.user },
    recipients: ["ana@example.com", "bo@example.com"],
  });
  expect(mail.bcc).toBeUndefined();
  expect(mail.attachments.map(({ filename, content }) => [filename, Buffer.from(content).toString()])).toEqual([
    ["a.csv", "from a path"],
    ["b.csv", "saved"],
    ["å.txt", "made"],
  ]);
});

test("speaks TLS from the start when Airflow would", async () => {
  const server = await smtpServer({ login, secure: true });
  await send(`${server.uri}?disable_tls=True&from_email=reports@example.com`);
  expect(await server.next()).toMatchObject({ secure: true, from: { address: "reports@example.com" } });
});

test("text stays text in the subject and the markup", async () => {
  const server = await smtpServer();
  const items = ["<b>", '"&'].map((name) => html`<li>${name}</li>`);
  await send(server.uri, { subject: "a\r\nBcc: eve@example.com", html: html`<ul>${items}</ul>` });
  const mail = await server.next();
  expect(mail).toMatchObject({ subject: "a Bcc: eve@example.com", recipients: ["ana@example.com"] });
  expect(mail.html.trim()).toBe("<ul><li>&#60;b&#62;</li><li>&#34;&#38;</li></ul>");
});

test("names a wrong password, a bad address and a missing attachment, and sends nothing", async () => {
  const server = await smtpServer({ login });
  await expect(send(server.uri.replace("word@", "wrong@"))).rejects.toThrow(/"smtp_default".*Invalid login/);
  await expect(send(server.uri, { to: "ana" })).rejects.toThrow('"ana" is not an e-mail address');
  await expect(send(server.uri, { attachments: ["missing.csv"] })).rejects.toThrow(/Cannot attach .*missing.csv/);
  expect(server.received).toEqual([]);
});

test("a refused recipient is not passed over in silence", async () => {
  const server = await smtpServer();
  await expect(send(server.uri, { cc: "nobody@example.com" })).rejects.toThrow("refused nobody@example.com");
});

test.each([
  [undefined, {}, { port: 465, secure: true }],
  [587, {}, { secure: false, requireTLS: true, tls: { rejectUnauthorized: true } }],
  [25, { disable_tls: "false" }, { secure: false, requireTLS: true }],
  [587, { disable_ssl: true }, { secure: false, requireTLS: true }],
  [2465, { disable_tls: true }, { secure: true }],
  [25, { disable_ssl: true, disable_tls: true }, { secure: false, requireTLS: false, ignoreTLS: true }],
])("a password for another host is in clear only if asked: port %s, %j", (port, extra, expected) => {
  const connection = { type: "smtp", host: "127.0.0.1.example.com", port, login: "a", password: "b", extra };
  expect(smtpOptions(connection)).toMatchObject(expected);
});

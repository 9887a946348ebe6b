import type { Connection } from "../../model/values.js";
import { context } from "../../sdk/context.js";
import { email } from "../email/email.js";
import { html } from "../email/html.js";
import { timeoutExtraMs } from "../extras.js";
import { baseUrl, type Endpoint, endpointOf, webUrl } from "../http/endpoint.js";
import { send } from "../http/send.js";
import { refuse } from "../refuse.js";
import { type AlertEvent, alertOf } from "./alert.js";

/** Slack refuses a whole message when one text is over 3,000 characters. */
const SLACK_TEXT_LIMIT = 2900;

export function alertByEmail(to: string | string[], event: AlertEvent, connection?: string): Promise<void> {
  const { title, summary, sections, url } = alertOf(event);
  const paragraphs = [title, summary, ...sections.map(({ heading, text }) => `${heading}:\n${text}`), url];
  return email({
    to,
    connection,
    subject: `[Millrace] ${title}`,
    text: paragraphs.filter(Boolean).join("\n\n"),
    html: html`<h2>${title}</h2><p>${summary} <a href="${url}">Open in Millrace</a></p>${sections.map(
      ({ heading, text }) => html`<h3>${heading}</h3><pre style="white-space: pre-wrap">${text}</pre>`,
    )}`,
  });
}

export async function alertBySlack(id: string, event: AlertEvent): Promise<void> {
  const { title, summary = "", sections, url } = alertOf(event);
  const connection = await context().connection(id);
  const headline = `*${escapeForSlack(title)}*\n${escapeForSlack(summary)} <${escapeForSlack(url)}|Open in Millrace>`;
  await post(
    id,
    { url: slackUrl(id, connection), headers: {}, timeoutMs: timeoutExtraMs(connection) },
    {
      text: escapeForSlack(title),
      blocks: [
        { type: "section", text: { type: "mrkdwn", text: headline, verbatim: true } },
        ...sections.map(({ heading, text }) => ({
          type: "section",
          text: { type: "plain_text", text: `${heading}:\n${escapeForSlack(shorten(text))}`, emoji: false },
        })),
      ],
    },
  );
}

export async function alertByWebhook(id: string, event: AlertEvent): Promise<void> {
  await post(id, endpointOf(id, await context().connection(id)), { title: alertOf(event).title, ...event });
}

async function post(id: string, { url, headers, timeoutMs }: Endpoint, payload: unknown): Promise<void> {
  await send({
    method: "POST",
    url,
    timeoutMs,
    body: JSON.stringify(payload),
    headers: { ...headers, "content-type": "application/json" },
    // The path of a webhook is often its only credential.
    shownAs: `${url.origin} (connection "${id}")`,
  });
}

/** As in Airflow, the password is the whole URL, or the token that follows the host. */
function slackUrl(id: string, connection: Connection): URL {
  const token = connection.password?.trim() ?? "";
  if (token.includes("://")) return webUrl(token, `The password of the connection "${id}"`);
  const host = connection.host || "hooks.slack.com/services";
  const isPlain = connection.type === "http" && connection.port !== undefined && connection.port !== 443;
  const url = baseUrl(id, { ...connection, host, type: isPlain ? "http" : "https" });
  if (token) url.pathname = `${url.pathname.replace(/\/$/, "")}/${token.replace(/^\//, "")}`;
  else if (!connection.host) refuse(`The connection "${id}" needs the Slack webhook's URL as its password`);
  return url;
}

function escapeForSlack(text: string): string {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

/** Keeps both ends, since an error begins with its cause and a log ends with it. */
function shorten(text: string): string {
  let shortened = text;
  for (let kept = SLACK_TEXT_LIMIT / 2 - 2; escapeForSlack(shortened).length > SLACK_TEXT_LIMIT; kept >>= 1) {
    shortened = `${text.slice(0, kept)}\n…\n${text.slice(-kept)}`;
  }
  return shortened;
}

import type { Connection } from "../../model/values.js";
import { context } from "../../sdk/context.js";
import { timeoutExtraMs } from "../extras.js";
import { refuse } from "../refuse.js";

/** Where a connection points, and what is sent along to that origin only. */
export interface Endpoint {
  url: URL;
  headers: Record<string, string>;
  timeoutMs?: number;
}

/** Airflow sends every extra as a header, except these. */
const OPTION_EXTRA =
  /^(timeout|stream|cert|proxy|proxies|verify|verify_ssl|allow_redirects|max_redirects|trust_env|check_response|srv_lookup)$/;
const SCHEME = /^https?$/i;

export function endpointOf(id: string, connection: Connection): Endpoint {
  const { login, password, extra } = connection;
  const headers = Object.fromEntries(
    Object.entries(extra)
      .filter(([name]) => !OPTION_EXTRA.test(name))
      .map(([name, value]) => [name.toLowerCase(), String(value)]),
  );
  if (login) {
    const credentials = Buffer.from(`${login}:${password ?? ""}`).toString("base64");
    context().mask(credentials);
    headers.authorization = `Basic ${credentials}`;
  } else if (password) {
    headers.authorization ??= `Bearer ${password}`;
  }
  return { url: baseUrl(id, connection), headers, timeoutMs: timeoutExtraMs(connection) };
}

/** Airflow keeps the scheme in the host or in `schema`. From a URI, `schema` is the path. */
export function baseUrl(id: string, { type, host, port, schema }: Connection): URL {
  if (!host) refuse(`The connection "${id}" has no host`);
  const scheme = schema && SCHEME.test(schema) ? schema : type === "https" || port === 443 ? "https" : "http";
  const url = webUrl(host.includes("://") ? host : `${scheme}://${host}`, `The host of the connection "${id}"`);
  if (port) url.port = String(port);
  if (schema && !SCHEME.test(schema)) url.pathname = joinPaths(url.pathname, schema);
  return url;
}

export function webUrl(text: string, subject: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !/^https?:$/.test(url.protocol)) refuse(`${subject} is not an http:// or https:// address`);
  if (url.username || url.password) refuse(`${subject} holds a login. Put it in a connection's login and password`);
  return url;
}

/** A path lies under the base. A whole URL, such as a link to the next page, must have the same origin. */
export function resolvePath(base: URL, path: string, id: string): URL {
  if (/^https?:\/\//i.test(path)) {
    const url = webUrl(path, "The URL");
    if (url.origin === base.origin) return url;
    refuse(`The connection "${id}" is for ${base.origin}, not ${url.origin}. For other addresses, use http().get(url)`);
  }
  const [, pathname = "", search = ""] = /^([^?]*)\??(.*)$/s.exec(path) ?? [];
  // A value in a path must not lead the credentials to another part of the service. URLs drop tabs and newlines.
  if (/(^|[/\\])(\.|%2e){2}([/\\]|$)/i.test(pathname.replace(/[\t\r\n]/g, "")))
    refuse(`The path "${pathname}" has ".." in it`);
  const url = new URL(base);
  if (pathname) url.pathname = joinPaths(base.pathname, pathname);
  url.search = [base.search.slice(1), search].filter(Boolean).join("&");
  return url;
}

function joinPaths(first: string, second: string): string {
  return `${first.replace(/\/$/, "")}/${second.replace(/^\//, "")}`;
}

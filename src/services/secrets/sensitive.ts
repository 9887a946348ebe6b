// Which parts of a connection or variable are secret. They are hidden by place, so a short password garbles nothing.

import { unescape as decode } from "node:querystring";
import { isRecord } from "../../model/values.js";
import type { ConnectionFields } from "./connection.js";
import { invalid, isNumber, toJson, tryJson } from "./json.js";

export const HIDDEN = "***";

/** Airflow's list, less the names that contain another. */
const SENSITIVE_NAME = new RegExp(
  "access_?key|api_?key|auth_?header|authorization|bearer|connection_?string|dsn|keyfile_dict|passphrase|passwd|" +
    "password|private_?key|prox(y|ies)|secret|service_?(account|key)|token|webhook_?url",
  "i",
);
/** A password in a URL, and the path that makes a Slack webhook's URL a credential. */
const SECRET_IN_URL = /(:\/\/[^\s/:@]*:)([^\s/]+)(?=@)|(hooks\.slack\.com\/(?:services\/)?)([^\s"']+)/g;
/** Hidden files and folders, keys, and what is named like a secret. A version's files are shown to its readers. */
export const SECRET_FILE =
  /(^|\/)\.[^./]|\.(env|pem|key|p8|p12|pfx|jks)$|(secret|credential|password|service.?account)(?!.*\.sql$)/i;
/** A shorter part of a secret document, such as "true" or "RSA", is no secret, and masking it would garble logs. */
const MIN_PART_LENGTH = 5;

const isSensitive = (name: string): boolean => SENSITIVE_NAME.test(name.replace(/[-. ]/g, "_"));

/** What people see, and what was left out of it. */
export interface Hidden<T> {
  shown: T;
  secrets: string[];
}

function partsOf(value: unknown): string[] {
  if (isNumber(value)) return [String(value)];
  if (typeof value === "object" && value !== null) {
    return Object.entries(value).flatMap(([name, part]) =>
      partsOf(part).filter((text) => isSensitive(name) || text.length >= MIN_PART_LENGTH),
    );
  }
  if (typeof value !== "string") return [];
  const inUrls: string[] = [];
  hideInUrls(value, inUrls);
  const document = /^\s*[[{"]/.test(value) ? partsOf(tryJson(value)) : [];
  return [value, value.replace(/^(bearer|basic|token) +/i, ""), ...inUrls, ...document];
}

function hideInUrls(text: string, secrets: string[]): string {
  return text.replace(SECRET_IN_URL, (_, beforePassword, password, beforePath, path) => {
    secrets.push(password ?? path, decode(password ?? path));
    return (beforePassword ?? beforePath) + HIDDEN;
  });
}

function hide(value: unknown, whole: boolean, secrets: string[]): unknown {
  if (value === null || value === "" || typeof value === "boolean") return value;
  if (whole) {
    for (const part of partsOf(value)) secrets.push(part);
    return HIDDEN;
  }
  if (Array.isArray(value)) return value.map((item) => hide(item, false, secrets));
  if (typeof value === "object" && !isNumber(value)) {
    return Object.fromEntries(
      Object.entries(value).map(([name, part]) => [name, hide(part, isSensitive(name), secrets)]),
    );
  }
  if (typeof value !== "string") return value;
  const document = /^\s*[[{]/.test(value) ? tryJson(value) : undefined;
  if (document === undefined) return hideInUrls(value, secrets);
  const before = secrets.length;
  const shown = hide(document, false, secrets);
  return secrets.length > before ? toJson(shown) : value;
}

export function hideVariable(key: string, value: string): Hidden<string> {
  const secrets: string[] = [];
  return { shown: hide(value, isSensitive(key), secrets) as string, secrets: [...new Set(secrets)] };
}

export function hideConnection(fields: ConnectionFields): Hidden<ConnectionFields> {
  const secrets: string[] = [];
  const field = (text: string | null, whole: boolean): string | null => hide(text, whole, secrets) as string | null;
  // A webhook's URL may be split over the host and the schema.
  const webhook = fields.conn_type === "slackwebhook" || /hooks\.slack\.com/.test(fields.host ?? "");
  const shown = {
    ...fields,
    password: field(fields.password, true),
    host: field(fields.host, webhook && /\/\/[^/]+\/(?!services\/?$)./.test(fields.host ?? "")),
    schema: field(fields.schema, webhook && !/^(https?|services)$/.test(fields.schema ?? "")),
    extra: field(fields.extra, false),
  };
  return { shown, secrets: [...new Set(secrets)] };
}

/** Puts back each secret that an editor returned as it was `shown`. */
export function keepHidden(edited: unknown, shown: unknown, real: unknown): unknown {
  if (toJson(edited) === toJson(shown)) return real;
  if (typeof edited === "string" && typeof shown === "string" && typeof real === "string") {
    if (shown === real || shown === HIDDEN || !edited.includes(HIDDEN)) return edited;
    const document = tryJson(edited);
    if (typeof document !== "object")
      throw invalid(`The edited text still has ${HIDDEN} in it. Type the secret in its place.`);
    return toJson(keepHidden(document, tryJson(shown), tryJson(real)));
  }
  const part = (whole: unknown, name: string | number): unknown => Object(whole)[name] ?? null;
  const keep = (value: unknown, name: string | number): unknown =>
    keepHidden(value, part(shown, name), part(real, name));
  if (Array.isArray(edited)) return edited.map(keep);
  return isRecord(edited)
    ? Object.fromEntries(Object.entries(edited).map(([name, value]) => [name, keep(value, name)]))
    : edited;
}

import type { Connection } from "../../model/values.js";
import { flagExtra, textExtra, timeoutExtraMs } from "../extras.js";

const DEFAULT_TIMEOUT_MS = 30_000;
const LOOPBACK = /^(localhost|127(\.\d+){3}|\[?::1\]?)$/i;

interface SmtpOptions {
  host: string;
  port: number;
  /** TLS from the first byte. */
  secure: boolean;
  requireTLS: boolean;
  ignoreTLS: boolean;
  tls: { rejectUnauthorized: boolean };
  auth?: { user: string; pass: string };
  connectionTimeout: number;
  greetingTimeout: number;
  socketTimeout: number;
}

/** Nodemailer's options for one of Airflow's `smtp` connections. */
export function smtpOptions(connection: Connection & { host: string }): SmtpOptions {
  const { type, host, login, password } = connection;
  const withoutSsl = flagExtra(connection, "disable_ssl");
  const withoutStartTls = flagExtra(connection, "disable_tls");
  const port = connection.port ?? (withoutSsl ? 25 : 465);
  // Airflow needs one of the two flags. With neither, the port decides.
  const secure = !withoutSsl && (withoutStartTls || port === 465 || type === "smtps");
  const isLocal = LOOPBACK.test(host);
  const auth = login && password ? { user: login, pass: password } : undefined;
  const timeoutMs = timeoutExtraMs(connection) ?? DEFAULT_TIMEOUT_MS;
  return {
    host,
    port,
    secure,
    auth,
    requireTLS: !secure && !withoutStartTls && !isLocal && (auth !== undefined || withoutSsl),
    ignoreTLS: withoutStartTls,
    tls: { rejectUnauthorized: !isLocal && textExtra(connection, "ssl_context") !== "none" },
    connectionTimeout: timeoutMs,
    greetingTimeout: timeoutMs,
    socketTimeout: timeoutMs,
  };
}

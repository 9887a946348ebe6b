// Tests a connection without running a driver or user code in the server, and without sending anything to its host.
import { once } from "node:events";
import { connect } from "node:net";
import type { ConnectionFields } from "../services/secrets/connection.js";

const TIMEOUT_MS = 5000;
const PORTS = new Map(
  Object.entries({
    postgres: 5432,
    mysql: 3306,
    mariadb: 3306,
    redis: 6379,
    smtp: 587,
    http: 80,
    https: 443,
    ssh: 22,
    sftp: 22,
  }),
);
const LOCAL_TYPES = ["sqlite", "duckdb", "fs"];

function addressOf({
  conn_type,
  host,
  port,
  schema,
  extra,
}: ConnectionFields): { host: string; port?: number } | undefined {
  const named: unknown = JSON.parse(extra ?? "{}").endpoint_url ?? host;
  if (typeof named !== "string" || !named || LOCAL_TYPES.includes(conn_type)) return undefined;
  const scheme = conn_type === "http" && schema === "https" ? schema : conn_type;
  const url = URL.parse(named.includes("://") ? named : `tcp://${named}`);
  if (!url) return { host: named, port: port ?? PORTS.get(scheme) };
  const usual = PORTS.get(url.protocol.slice(0, -1)) ?? PORTS.get(scheme);
  return { host: url.hostname.replace(/^\[|\]$/g, ""), port: Number(url.port) || (port ?? usual) };
}

export async function probeConnection(connection: ConnectionFields): Promise<{ status: boolean; message: string }> {
  const { host, port } = addressOf(connection) ?? {};
  if (!host)
    return { status: false, message: "This connection names no host, so only a task that uses it can test it." };
  if (!port)
    return { status: false, message: `Give a port: connections of type ${connection.conn_type} have no usual one.` };
  const socket = connect({ host, port });
  try {
    await once(socket, "connect", { signal: AbortSignal.timeout(TIMEOUT_MS) });
    return { status: true, message: `${host}:${port} accepts connections. The login and password were not checked.` };
  } catch (error) {
    const { code, name } = error as NodeJS.ErrnoException;
    const cause = name === "AbortError" ? `no answer in ${TIMEOUT_MS / 1000} s` : code;
    return { status: false, message: `${host}:${port} cannot be reached from the server: ${cause}.` };
  } finally {
    socket.destroy();
  }
}

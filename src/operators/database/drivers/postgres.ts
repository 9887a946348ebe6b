import { once } from "node:events";
import { PassThrough } from "node:stream";
import { pipeline } from "node:stream/promises";
import { checkServerIdentity } from "node:tls";
import pg from "pg";
import copy from "pg-copy-streams";
import Cursor from "pg-cursor";
import type { Connection } from "../../../model/values.js";
import { textExtra } from "../../extras.js";
import { refuse } from "../../refuse.js";
import type { Statement } from "../compile.js";
import { BATCH_ROWS, type Batch, type Connect, type Target } from "./driver.js";
import { copyText, isJson, toText, types } from "./postgres-values.js";
import { readTlsFiles } from "./tls.js";

const SSL_MODES = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"];

/** As libpq reads `sslmode`, which is not how the driver does. */
function tlsOptions({ extra, host = "localhost" }: Connection, mode: string): pg.ClientConfig["ssl"] {
  if (!SSL_MODES.includes(mode)) refuse(`The sslmode "${mode}" is not one of ${SSL_MODES.join(", ")}.`);
  if (mode === "disable" || host.startsWith("/")) return false;
  const ca = extra.sslrootcert === "system" ? undefined : extra.sslrootcert;
  return {
    ...readTlsFiles({ ca, cert: extra.sslcert, key: extra.sslkey }),
    rejectUnauthorized: mode.startsWith("verify") || Boolean(extra.sslrootcert),
    checkServerIdentity: (_, certificate) =>
      mode === "verify-full" || extra.sslrootcert === "system" ? checkServerIdentity(host, certificate) : undefined,
  };
}

async function openClient(
  connection: Connection,
  mode = textExtra(connection, "sslmode") ?? "prefer",
): Promise<pg.Client> {
  const client = new pg.Client({
    host: connection.host,
    port: connection.port,
    user: connection.login,
    password: connection.password,
    database: connection.schema ?? textExtra(connection, "dbname"),
    application_name: textExtra(connection, "application_name") ?? "millrace",
    options: textExtra(connection, "options"),
    connectionTimeoutMillis: Number(textExtra(connection, "connect_timeout") ?? 30) * 1000,
    keepAlive: true,
    keepAliveInitialDelayMillis: Number(textExtra(connection, "keepalives_idle") ?? 60) * 1000,
    ssl: tlsOptions(connection, mode),
    types,
  });
  // A lost connection fails the running query, or the next one.
  client.on("error", () => {});
  try {
    await client.connect();
    return client;
  } catch (error) {
    await client.end();
    const optional = (mode === "prefer" || mode === "allow") && connection.extra.sslrootcert !== "system";
    if (optional && /does not support SSL|SSL (encryption|on)/.test(String(error)))
      return openClient(connection, "disable");
    throw error;
  }
}

/** The protocol's own request, which needs no login and which poolers pass on. The driver's types leave it out. */
async function sendCancel(client: pg.Client): Promise<void> {
  const { processID, secretKey } = client as unknown as Record<string, number>;
  const line = new pg.Connection() as pg.Connection & Record<"connect" | "cancel", (...values: unknown[]) => void>;
  line.once("connect", () => line.cancel(processID, secretKey));
  if (client.host.startsWith("/")) line.connect(`${client.host}/.s.PGSQL.${client.port}`);
  else line.connect(client.port, client.host);
  await once(line, "end");
}

const namesOf = ({ fields }: { fields: pg.FieldDef[] }): string[] => fields.map(({ name }) => name);
const copyInto = ({ table, columns }: Target): string => `copy ${table} (${columns.join(", ")}) from stdin`;

/** COPY takes no parameters. The server has accepted the statement with them bound before this is used. */
function withLiterals({ pieces, values }: Statement): string {
  const literals = values.map((value) => (value === null ? "null" : pg.escapeLiteral(toText(value))));
  return pieces.map((piece, index) => (index > 0 ? ` (${literals[index - 1]}) ${piece}` : piece)).join("");
}

export const connect: Connect = async (connection) => {
  const client = await openClient(connection);
  await client.query("set datestyle to iso");
  // From PostgreSQL 14, this ends the query of a task that was killed outright.
  await client.query("set client_connection_check_interval to 1000").catch(() => {});
  const parameters = (values: unknown[]): (string | null)[] =>
    values.map((value) => (value === null ? null : toText(value)));

  async function query({ text, values }: Pick<Statement, "text" | "values">): Promise<Batch> {
    const result = await client.query({ text, values: parameters(values), rowMode: "array" });
    return { columns: namesOf(result), rows: result.rows };
  }

  async function write(target: Target, data: AsyncIterable<Buffer> | Buffer[]): Promise<number> {
    const sink = client.query(copy.from(copyInto(target)));
    await pipeline(data, sink);
    return sink.rowCount;
  }

  return {
    query,
    async *read({ text, values }) {
      const cursor = client.query(new Cursor(text, parameters(values), { rowMode: "array", types }));
      let open = false;
      try {
        do {
          open = false;
          const batch = await new Promise<Batch>((resolve, reject) =>
            cursor.read(BATCH_ROWS, (error, rows, result) =>
              error ? reject(error) : resolve({ columns: namesOf(result), rows }),
            ),
          );
          open = batch.rows.length === BATCH_ROWS;
          yield batch;
        } while (open);
      } finally {
        if (open) await cursor.close();
      }
    },
    async inserter(target) {
      const { fields } = await client.query(`select ${target.columns.join(", ")} from ${target.table} limit 0`);
      const json = fields.map(({ dataTypeID }) => isJson(dataTypeID));
      return async (rows) => void (await write(target, [Buffer.from(copyText(rows, json))]));
    },
    async lock(table) {
      await query({
        text: "select pg_advisory_xact_lock(hashtext('millrace'), $1::regclass::oid::int)",
        values: [table],
      });
    },
    raw: {
      write,
      columns: async ({ text, values }) =>
        (await query({ text: `select * from (${text}\n) as source limit 0`, values })).columns,
      async read(statement, use) {
        const source = client.query(copy.to(`copy (${withLiterals(statement)}\n) to stdout`));
        const ended = new Promise((resolve) => source.on("end", resolve).on("error", resolve));
        // The library only emits an error, which an iterator that has yet to start would miss.
        const data = new PassThrough();
        source.on("error", (error) => data.destroy(error)).pipe(data.on("error", () => {}));
        try {
          return await use(data);
        } catch (error) {
          // The connection is of use again only once the rest has been read.
          source.unpipe().resume();
          await sendCancel(client).then(
            () => ended,
            () => {},
          );
          throw error;
        }
      },
    },
    cancel: () => sendCancel(client),
    close: () => client.end(),
  };
};

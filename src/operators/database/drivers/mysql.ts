import { createHash } from "node:crypto";
import { promisify } from "node:util";
import type * as MySql from "mysql2";
import type { Connection } from "../../../model/values.js";
import { textExtra } from "../../extras.js";
import { refuse } from "../../refuse.js";
import { plainStatement, type Statement } from "../compile.js";
import { fromJson, integer, timestamp, toPlain } from "../values.js";
import { BATCH_ROWS, type Batch, type Connect, loadPackage, parseColumns } from "./driver.js";
import { readTlsFiles } from "./tls.js";

const SSL_MODES = ["DISABLED", "PREFERRED", "REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY"];
const MAX_PARAMETERS = 65_535;
const MAX_LOCK_SECONDS = 31_536_000;
const TYPE = { TIMESTAMP: 7, BIGINT: 8, DATE: 10, DATETIME: 12, JSON: 245 };

function tlsOptions({ extra }: Connection, mode: string): MySql.SslOptions | undefined {
  if (!SSL_MODES.includes(mode)) refuse(`The ssl_mode "${mode}" is not one of ${SSL_MODES.join(", ")}.`);
  if (mode === "DISABLED") return undefined;
  const files = readTlsFiles(Object(typeof extra.ssl === "string" ? JSON.parse(extra.ssl) : extra.ssl));
  return {
    ...files,
    rejectUnauthorized: mode.startsWith("VERIFY") || Boolean(files.ca),
    verifyIdentity: mode === "VERIFY_IDENTITY",
  };
}

async function openClient(
  mysql: typeof MySql,
  connection: Connection,
  mode = textExtra(connection, "ssl_mode")?.toUpperCase() ?? (connection.extra.ssl ? "REQUIRED" : "PREFERRED"),
): Promise<MySql.Connection> {
  const client = mysql.createConnection({
    host: connection.host,
    port: connection.port,
    user: connection.login,
    password: connection.password,
    database: connection.schema,
    socketPath: textExtra(connection, "unix_socket"),
    charset: textExtra(connection, "charset") ?? "utf8mb4",
    connectTimeout: Number(textExtra(connection, "connect_timeout") ?? 30) * 1000,
    ssl: tlsOptions(connection, mode),
    rowsAsArray: true,
    dateStrings: true,
    jsonStrings: true,
    supportBigNumbers: true,
    bigNumberStrings: true,
    maxPreparedStatements: 50,
  });
  // A lost connection fails the running query, or the next one.
  client.on("error", () => {});
  try {
    await promisify(client.connect).call(client);
    return client;
  } catch (error) {
    client.destroy();
    const plain = mode === "PREFERRED" && (error as MySql.QueryError).code === "HANDSHAKE_NO_SSL_SUPPORT";
    if (plain) return openClient(mysql, connection, "DISABLED");
    throw error;
  }
}

function parserOf(field: MySql.FieldPacket): ((text: string) => unknown) | undefined {
  const { columnType, extendedFormat } = field as { columnType?: number; extendedFormat?: string };
  if (columnType === TYPE.JSON || extendedFormat === "json") return fromJson;
  if (columnType === TYPE.DATETIME || columnType === TYPE.TIMESTAMP) return timestamp;
  return columnType === TYPE.BIGINT ? integer : undefined;
}

function toBatch(fields: MySql.FieldPacket[], rows: unknown[][]): Batch {
  return { columns: fields.map(({ name }) => name), rows: parseColumns(rows, fields.map(parserOf)) };
}

/** MySQL takes no zone. The session is in UTC. */
const withoutZone = (text: string): string => timestamp(text).replace(/Z$/, "");

export const connect: Connect = async (connection) => {
  const mysql = loadPackage<typeof MySql>("mysql2");
  const client = await openClient(mysql, connection);
  const locks = new Set<string>();

  function parameter(value: unknown): MySql.ExecuteValues {
    const plain = value instanceof Date ? withoutZone(value.toISOString()) : toPlain(value);
    // Else an integer is sent as a double or as text, and compared as a double.
    if (Number.isSafeInteger(plain)) return mysql.TypedParameter.BIGINT(plain);
    return typeof plain === "bigint" ? mysql.TypedParameter.DECIMAL(String(plain)) : plain;
  }

  async function query({ text, values }: Statement): Promise<Batch> {
    const promised = client.promise();
    const [rows, fields] = await (values.length > 0
      ? promised.execute(text, values.map(parameter))
      : promised.query(text));
    if (/^(commit|rollback)$/.test(text)) {
      for (const name of locks) await promised.execute("do release_lock(?)", [name]);
      locks.clear();
    }
    // A procedure answers with several results, of which the first has its rows.
    if (Array.isArray(fields?.[0])) return toBatch(fields[0], (rows as unknown[][][])[0] ?? []);
    return fields ? toBatch(fields, rows as unknown[][]) : { columns: [], rows: [] };
  }

  async function cancel(): Promise<void> {
    const other = (await openClient(mysql, connection)).promise();
    await other.query(`kill query ${client.threadId}`).finally(() => other.end());
  }

  await query(plainStatement("set time_zone = '+00:00', net_write_timeout = 3600"));
  const initial = textExtra(connection, "init_command");
  if (initial) await query(plainStatement(initial));

  return {
    query,
    cancel,
    async *read({ text, values }) {
      const command = client.execute(text, values.map(parameter));
      let fields: MySql.FieldPacket[] = [];
      let rows: unknown[][] = [];
      let running = true;
      const source = command.stream({ highWaterMark: BATCH_ROWS });
      const lost = (error: Error): void => void source.destroy(error);
      client.once("error", lost);
      command.on("error", () => {});
      command.once("fields", (found) => {
        fields = found ?? [];
      });
      command.once("end", () => {
        running = false;
      });
      try {
        for await (const row of source) {
          if (!Array.isArray(row) || rows.push(row) < BATCH_ROWS) continue;
          yield toBatch(fields, rows);
          rows = [];
        }
        yield toBatch(fields, rows);
      } finally {
        client.off("error", lost);
        // Else the rest of the rows would have to be read before the next statement.
        if (running && source.errored?.name === "AbortError") await cancel();
      }
    },
    async inserter({ table, columns }) {
      const [, fields] = await client.promise().query(`select ${columns.join(", ")} from ${table} limit 0`);
      const temporal = fields.map(({ columnType = 0 }) =>
        [TYPE.DATE, TYPE.DATETIME, TYPE.TIMESTAMP].includes(columnType),
      );
      const cell = (value: unknown, column: number): unknown =>
        temporal[column] && typeof value === "string" ? withoutZone(value) : value;
      const tuple = `(${columns.map(() => "?").join(",")})`;
      const step = Math.floor(MAX_PARAMETERS / columns.length);
      return async (rows) => {
        for (let start = 0; start < rows.length; start += step) {
          const some = rows.slice(start, start + step);
          const insert = plainStatement(
            `insert into ${table} (${columns.join(", ")}) values ${some.map(() => tuple).join(",")}`,
          );
          await query({ ...insert, values: some.flatMap((row) => row.map(cell)) });
        }
      };
    },
    // Loads that delete and insert side by side would deadlock on InnoDB's gap locks.
    async lock(table) {
      const full = table.includes("`.`") ? table : `\`${connection.schema}\`.${table}`;
      const name = `millrace ${createHash("sha256").update(full.toLowerCase()).digest("base64")}`;
      if (locks.has(name)) return;
      const { rows } = await query(plainStatement("select get_lock(?, ?)", name, MAX_LOCK_SECONDS));
      if (rows[0]?.[0] !== 1) throw new Error(`Stopped while waiting for another load into ${table}.`);
      locks.add(name);
    },
    close: () => new Promise((resolve) => client.end(() => resolve())),
  };
};

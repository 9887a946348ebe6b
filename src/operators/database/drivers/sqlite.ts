import { setImmediate } from "node:timers/promises";
import { DatabaseSync } from "@photostructure/sqlite";
import { textExtra } from "../../extras.js";
import type { Statement } from "../compile.js";
import { integer, toPlain } from "../values.js";
import { BATCH_ROWS, type Batch, type Connect } from "./driver.js";
import { fileOf, whenUnlocked } from "./local-file.js";

type Prepared = ReturnType<InstanceType<typeof DatabaseSync>["prepare"]>;

function parameter(value: unknown): ReturnType<typeof toPlain> {
  const plain = toPlain(value);
  // A number is bound as a real, which a text column would hold as "5.0".
  return Number.isSafeInteger(plain) ? BigInt(plain as number) : plain;
}

const cell = (value: unknown): unknown =>
  typeof value === "bigint" ? integer(value) : value instanceof Uint8Array ? Buffer.from(value) : value;

const toBatch = (prepared: Prepared, rows: unknown[][]): Batch => ({
  columns: prepared.columns().map(({ name }) => name),
  rows: rows.map((row) => row.map(cell)),
});

export const connect: Connect = async (connection, signal) => {
  const file = fileOf(connection);
  // The driver's own waiting would block the process, and with it cancellation.
  const sqlite = new DatabaseSync(file, {
    readOnly: textExtra(connection, "mode") === "ro",
    timeout: 0,
    enableForeignKeyConstraints: false,
  });

  function prepare(text: string): Prepared {
    const prepared = sqlite.prepare(text.replace(/^begin(\s+transaction)?$/i, "begin immediate"));
    prepared.setReadBigInts(true);
    prepared.setReturnArrays(true);
    return prepared;
  }

  /** Inside a transaction only the commit may wait: anything else could wait for someone who waits for us. */
  function patiently<T>({ text }: Statement, attempt: () => T): Promise<T> {
    const mayWait = !sqlite.isTransaction || /^(commit|end)\b/i.test(text);
    return whenUnlocked(
      { file, signal, isLocked: ({ message }) => mayWait && message.includes("database is locked") },
      attempt,
    );
  }

  return {
    query: (statement) =>
      patiently(statement, () => {
        const prepared = prepare(statement.text);
        return toBatch(prepared, prepared.all(...statement.values.map(parameter)));
      }),
    async *read(statement) {
      const { prepared, cursor, first } = await patiently(statement, () => {
        const prepared = prepare(statement.text);
        const cursor = prepared.iterate(...statement.values.map(parameter));
        return { prepared, cursor, first: cursor.next() };
      });
      try {
        for (let next = first; !next.done; ) {
          const rows: unknown[][] = [];
          for (; !next.done && rows.length < BATCH_ROWS; next = cursor.next()) rows.push(next.value);
          yield toBatch(prepared, rows);
          // Lets a cancellation in.
          await setImmediate();
        }
      } finally {
        cursor.return?.();
      }
    },
    async inserter({ table, columns }) {
      const insert = prepare(
        `insert into ${table} (${columns.join(", ")}) values (${columns.map(() => "?").join(", ")})`,
      );
      return async (rows) => {
        for (const row of rows) insert.run(...row.map(parameter));
        await setImmediate();
      };
    },
    // A statement runs in this process, and ends with it.
    cancel: async () => {},
    close: async () => sqlite.close(),
  };
};

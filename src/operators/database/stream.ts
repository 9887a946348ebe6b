import type { Session } from "./session.js";
import type { Sql } from "./sql.js";
import type { Row } from "./values.js";

/** The rows of a query, which runs each time that they are iterated. */
export class RowStream<T = Row> implements AsyncIterable<T> {
  constructor(
    readonly session: () => Promise<Session>,
    readonly query: Sql,
  ) {}

  async *batches(): AsyncGenerator<T[], void> {
    const { onlyStatement, toRows } = await import("./rows.js");
    const session = await this.session();
    for await (const batch of session.read(onlyStatement(this.query, session))) yield toRows(batch) as T[];
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<T, void> {
    for await (const rows of this.batches()) for (const row of rows) yield row;
  }
}

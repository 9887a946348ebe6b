import { compile, type Statement } from "./compile.js";
import type { Batch } from "./drivers/driver.js";
import type { Session } from "./session.js";
import type { Sql } from "./sql.js";
import type { Row } from "./values.js";

export function checkColumns(columns: string[]): void {
  const repeated = columns.find((name, index) => columns.indexOf(name) < index);
  if (repeated !== undefined) throw new Error(`The result has two columns named "${repeated}". Rename one with "as".`);
}

export function toRows({ columns, rows }: Batch): Row[] {
  checkColumns(columns);
  // Copying a blank row is quicker than growing one, and makes even "__proto__" an ordinary column.
  const blank: Row = Object.fromEntries(columns.map((name) => [name, null]));
  return rows.map((values) => {
    const row = { ...blank };
    for (let index = 0; index < columns.length; index++) row[columns[index] as string] = values[index];
    return row;
  });
}

export function onlyStatement(query: Sql, session: Session): Statement {
  const [statement, ...others] = compile(query, session.dialect);
  if (!statement || others.length > 0) throw new SyntaxError("Expected exactly one SQL statement.");
  return statement;
}

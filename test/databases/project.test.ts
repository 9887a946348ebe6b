import { join } from "node:path";
import { database } from "millrace/operators";
import { expect, test } from "vitest";
import { loadPackage } from "../../src/operators/database/drivers/driver.js";
import { attempt, inTask } from "../operators/in-task.js";
import { testEngine } from "../support/engine.js";
import { tempFolder } from "../support/folders.js";

test("a project's own driver is used, its SQL files are pinned, and secrets in queries are masked", async () => {
  const folder = tempFolder({ "node_modules/mysql2/index.js": 'throw new Error("the driver of the project")' });
  const engine = await testEngine({
    folder,
    env: { MILLRACE_CONN_DB: "sqlite:///:memory:", MILLRACE_CONN_SHOP: "mysql://", MILLRACE_VAR_TOKEN: "it's hunter2" },
    files: {
      "read.sql": "select 'first' as word, length(:token) as size",
      "imported.sql": "select 'imported' as word",
      "queries.ts": `import { writeFileSync } from "node:fs";
        import { dag } from "millrace";
        import { database, sql } from "millrace/operators";
        import text from "./imported.sql";
        const path = new URL("./read.sql", import.meta.url);
        const query = sql.file(path);
        export default dag("queries", { defaults: { isolation: "fresh" } }, (d) => {
          const edited = d.task("edit", () => writeFileSync(path, "select 'second' as word"));
          d.task("read", { after: edited }, async (_, { variable }) => [
            ...(await database("db").sql(query({ token: await variable("token") }))),
            ...(await database("db").sql(sql.text(text)())),
          ]);
          d.task("driver", () => database("shop").dialect());
        });`,
    },
  });
  const run = await engine.run("queries");
  expect(await run.value("read")).toEqual([{ word: "first", size: 12 }, { word: "imported" }]);
  expect(run.task("read").details.recorded[0].text).toBe(
    "-- db\nselect 'first' as word, length(?) as size\n-- 1: '***'",
  );
  expect(run.task("driver").error.message).toContain("the driver of the project");
});

test("a missing driver comes with the command that installs it", async () => {
  await expect(inTask(() => loadPackage("absent-driver"))).rejects.toThrow("npm install absent-driver");
});

test.each([
  [undefined, 'no connection "db"'],
  ["http://example.com", '"db" has the type "http"'],
  ["duckdb://", "names no file"],
  ["sqlite:////absent/folder/x.db", "/absent/folder/x.db does not exist"],
  ["postgres://127.0.0.1?sslmode=requir", 'sslmode "requir" is not one of'],
])("the connection %s is refused by name", async (uri, message) => {
  const { error } = await attempt(() => database("db").sql`select 1`, { connections: uri ? { db: uri } : {} });
  expect(error).toContain(message);
});

test("a fallback serves only while there is no such connection", async () => {
  const db = database("db", { fallback: { type: "sqlite", file: join(tempFolder(), "new/x.db") } });
  expect(await inTask(db.dialect)).toBe("sqlite");
  await expect(inTask(() => db.dialect(), { connections: { db: "postgres://host:port" } })).rejects.toThrow("the port");
});

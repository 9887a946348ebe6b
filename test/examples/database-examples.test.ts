import { cpSync, existsSync } from "node:fs";
import { join } from "node:path";
import { database } from "millrace/operators";
import { testDag } from "millrace/testing";
import { expect, onTestFinished, test } from "vitest";
import { userProcessing } from "../../examples/user-processing/dags/user-processing.js";
import { installed } from "../../src/installation.js";
import { inTask } from "../operators/in-task.js";
import { testEngine } from "../support/engine.js";
import { tempFolder } from "../support/folders.js";
import { httpServer } from "../support/http.js";
import { startPostgres } from "../support/postgres.js";
import { describeWith } from "../support/programs.js";

const db = database("db");
const on = (uri, body) => inTask(body, { connections: { db: uri } });
const day = (number) => Date.UTC(2026, 0, number);

/** The real engine on a copy of the example, so that its data lands in a temporary folder. */
function serve(name, env = {}) {
  const folder = tempFolder();
  cpSync(installed("examples", name, "dags"), join(folder, "dags"), { recursive: true });
  return testEngine({ folder, env });
}

test("warehouse-etl runs with no set-up, and keeps bad amounts out of the warehouse", async () => {
  const engine = await serve("warehouse-etl");
  const file = (name) => `sqlite:///${engine.folder}/data/${name}.db`;
  const good = await engine.run("warehouse_etl", { logicalDate: day(2) });
  expect(await good.value("update_metadata")).toMatchObject({ day: "2026-01-01", row_count: 240 });

  await on(file("source"), () =>
    db.load("sample_transactions", [
      { id: 1, customer_id: 1, amount_cents: -5, created_at: new Date(day(2)) },
      { id: 2, customer_id: 1, amount_cents: null, created_at: new Date(day(2)) },
    ]),
  );
  const bad = await engine.run("warehouse_etl", { logicalDate: day(3) });
  expect(bad.states).toMatchObject({ validate: "failed", load: "upstream_failed" });
  expect(bad.task("validate").error.message).toMatch(/1 row with a null amount_cents.*id=2.*below 0.*amount_cents=-5/s);
  expect(await on(file("warehouse"), () => db.sql`select count(*) as total from fact_transactions`)).toEqual([
    { total: 240 },
  ]);
});

describeWith(["initdb", "postgres"], "warehouse-etl on PostgreSQL", () => {
  test("a backfill that is run twice loads each transaction once", async () => {
    const { uri, stop } = await startPostgres();
    onTestFinished(stop);
    await on(uri, () => db.sql`create database shop`);
    const shop = uri.replace(/postgres$/, "shop");
    const engine = await serve("warehouse-etl", { MILLRACE_CONN_ETL_SOURCE: shop, MILLRACE_CONN_ETL_WAREHOUSE: uri });

    for (const count of [3, 6]) {
      await engine.submit("createBackfill", {
        dagId: "warehouse_etl",
        from: day(2),
        to: day(4),
        reprocess: "completed",
      });
      const runs = await engine.until(async () => {
        const all = await engine.runs("warehouse_etl");
        return all.length === count && all.every((run) => run.endedAt !== null) && all;
      });
      expect(runs.map((run) => run.state)).toEqual(Array(count).fill("success"));

      const source = await on(
        shop,
        () => db.sql`select id, amount_cents, created_at from sample_transactions order by id`,
      );
      expect(source).toHaveLength(720);
      expect(
        await on(uri, () => db.sql`select id, amount_cents, created_at from fact_transactions order by id`),
      ).toEqual(source);
      expect(await on(uri, () => db.sql`select row_count from etl_loads`)).toEqual(Array(3).fill({ row_count: 240 }));
    }
    expect(existsSync(join(engine.folder, "data"))).toBe(false);
  });
});

test("shopflow: a bronze run leads to silver and gold, and the same day twice counts once", async () => {
  const engine = await serve("shopflow");
  for (const count of [1, 2]) {
    expect((await engine.run("shopflow_bronze", { logicalDate: day(2), runId: `run${count}` })).state).toBe("success");
    const gold = await engine.ended(await engine.until(async () => (await engine.runs("shopflow_gold"))[count - 1]));
    // Of 100 orders, every 25th has no quantity.
    const valid = [...Array(100).keys()].filter((index) => index % 25 !== 24);
    const cents = valid.reduce((sum, index) => sum + (1 + (index % 4)) * [3490, 710, 2135][index % 3], 0);
    expect(await gold.value("aggregate")).toEqual([
      { day: "2026-01-01", orders: 96, revenue: (cents / 100).toFixed(2) },
    ]);
  }
  const rejects = await on(
    `duckdb:///${engine.folder}/data/shopflow.duckdb`,
    () => db.sql`select fault, quantity from silver_rejects`,
  );
  expect(rejects).toEqual(Array(4).fill({ fault: "bad quantity", quantity: "n/a" }));
});

test("user-processing runs with no set-up, and stores a user once", async () => {
  const engine = await serve("user-processing");
  for (const runId of ["first", "second"])
    expect((await engine.run("user_processing", { runId })).state).toBe("success");
  const users = await on(
    `sqlite:///${engine.folder}/data/users.db`,
    () => db.sql`select email from api_users order by id`,
  );
  expect(users).toEqual(["one", "two", "three"].map((name) => ({ email: `sample.${name}@example.com` })));
});

test("user-processing waits for the API of its connection", async () => {
  const user = {
    login: { uuid: "1", password: "unwanted" },
    name: { first: "A", last: "O'B" },
    email: "A@B",
    location: { country: "C" },
  };
  let calls = 0;
  const api = await httpServer((_, response) =>
    response.writeHead(++calls < 3 ? 404 : 200).end(JSON.stringify({ results: [user] })),
  );
  const uri = `sqlite:///${tempFolder()}/users.db`;
  const run = await testDag(userProcessing, { connections: { user_api: api.url, user_db: uri } });
  expect([run.state, calls]).toEqual(["success", 4]);
  expect(JSON.stringify(run.tasks)).not.toContain("unwanted");
  expect(await on(uri, () => db.sql`select * from api_users`)).toEqual([
    { id: "1", first_name: "A", last_name: "O'B", email: "a@b", country: "C" },
  ]);
});

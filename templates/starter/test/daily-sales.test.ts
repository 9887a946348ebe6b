import { testDag, testTask } from "millrace/testing";
import { expect, test } from "vitest";
import { dailySales } from "../dags/daily-sales.js";

test("reports the day's orders", async () => {
  const run = await testDag(dailySales, { date: "2026-03-01", fake: { extract: [{ cents: 150 }, { cents: 250 }] } });
  expect(run.state).toBe("success");
  expect(run.task("report").value).toBe("2 orders, 4.00 in all");
});

test("a day without orders totals nothing", async () => {
  const { value } = await testTask(dailySales, "total", { inputs: { orders: [] } });
  expect(value).toBe(0);
});

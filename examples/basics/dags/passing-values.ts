import { dag } from "millrace";

export const passingValues = dag(
  "passing_values",
  { description: "Extract, transform, report: each input is typed, and makes the edge", tags: ["basics"] },
  (d) => {
    const orders = d.task("extract", () => [
      { placed: new Date("2026-03-01T09:00Z"), cents: 30_127 },
      { placed: new Date("2026-03-01T13:30Z"), cents: 43_321 },
      { placed: new Date("2026-03-01T17:45Z"), cents: 50_222 },
    ]);

    // Dates arrive as dates.
    const summary = d.task("transform", { inputs: { orders } }, ({ orders }) => ({
      cents: orders.reduce((sum, { cents }) => sum + cents, 0),
      lastHour: Math.max(...orders.map(({ placed }) => placed.getUTCHours())),
    }));

    d.task("report", { inputs: { orders, summary } }, ({ orders, summary }) => {
      return `${orders.length} orders for ${(summary.cents / 100).toFixed(2)}, the last after ${summary.lastHour}:00`;
    });
  },
);

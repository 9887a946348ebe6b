import { asset, dag } from "millrace";

const readings = asset<{ count: number }>("example://basics/readings");

export const producer = dag("produce_readings", { description: "Updates an asset", tags: ["basics"] }, (d) => {
  // The result becomes the event's payload.
  d.task("collect", { produces: [readings] }, () => ({ count: 24 }));
});

export const consumer = dag(
  "consume_readings",
  { description: "Runs whenever the asset is updated", tags: ["basics"], schedule: readings },
  (d) => {
    // Events that come while a run is busy arrive together in the next.
    d.task("add_up", (_, { events }) => events(readings).reduce((sum, { payload }) => sum + payload.count, 0));
  },
);

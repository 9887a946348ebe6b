import { asset, dag } from "millrace";
import { triggerDag } from "millrace/operators";

const orders = asset("s3://lake/orders");

export const typescript = dag("typescript", {}, (d) => {
  d.task("publish", { produces: [orders] }, () => ({ rows: 41 }));
});

export const report = dag("report", { schedule: asset("s3://lake/report") }, (d) => {
  d.task("call", () => triggerDag("narrow"));
});

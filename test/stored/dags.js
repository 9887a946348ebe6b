import { readFileSync, writeFileSync } from "node:fs";
import { asset, dag, each } from "millrace";

const orders = asset("stored://orders");

export const kept = dag("kept", {}, (d) => {
  const rich = d.task("rich", { produces: [orders] }, () => ({ day: new Date(0), big: 2n ** 70n }));
  const doubled = d.task("doubled", { inputs: { item: each([1, 2]) } }, ({ item }) => 2 * item);
  const file = d.task("file", (_, { saveFile }) => saveFile("orders.csv", (path) => writeFileSync(path, "id\n1\n")));
  const secret = d.task("secret", (_, { variable }) => variable("api_key"));
  d.task("flaky", { retries: 1, retryDelay: "1ms" }, (_, { task }) => {
    console.log(`Try ${task.tryNumber}: żółć`);
    // A stack would name paths of the machine that made the home.
    if (task.tryNumber === 1) throw Object.assign(new Error("The first try fails."), { stack: "" });
  });
  const approved = d.approval("approve", { prompt: "Go on?" });
  d.task("read", { inputs: { rich, doubled, file, secret }, after: approved }, async (inputs, context) => [
    `${inputs.rich.day.toISOString()} ${inputs.rich.big}`,
    inputs.doubled,
    readFileSync(await context.openFile(inputs.file), "utf8"),
    inputs.secret === (await context.variable("api_key")),
    (await context.connection("warehouse")).password.length,
  ]);
});

// What a warm runner adds to a bare IPC echo and to a bare spawn. Build first, then: node bench/runners.js
import { fork, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createParser } from "../dist/runtimes/node/parse/parser.js";
import { createRunnerPool } from "../dist/runtimes/node/run/pool.js";

const ROUNDS = 15;
const folder = mkdtempSync(join(tmpdir(), "millrace-bench-"));
writeFileSync(join(folder, "echo.js"), "process.on('message', (message) => process.send(message));");
writeFileSync(
  join(folder, "jobs.ts"),
  `import { dag } from "millrace";
  import { bash } from "millrace/operators";
  export default dag("jobs", {}, (d) => {
    d.task("add", ({ count }) => count + 1);
    d.task("shell", () => bash\`true\`);
  });`,
);
const options = { dagsFolder: folder, cacheFolder: folder, environment: process.env, parseTimeoutMs: 60_000 };
const parser = createParser(options);
const { bundle } = await parser.parse("jobs.ts").finally(() => parser.close());
const pool = createRunnerPool({ ...options, loadBundle: async () => bundle });
const echo = fork(join(folder, "echo.js"));

const jobOf = (taskId) => ({
  kind: "task",
  code: { bundle: bundle.hash, file: "jobs.ts", dagId: "jobs" },
  run: { key: 1, id: "bench", type: "manual", logicalDate: 0, interval: null, runAfter: 0, timezone: "UTC" },
  taskId,
  params: { encoding: "json", text: "{}" },
  inputs: { count: { kind: "value", value: { encoding: "json", text: "1" } } },
  events: [],
});
const run = (taskId) =>
  new Promise((exited, reject) => {
    const settle = (outcome) => outcome.kind === "success" || reject(outcome);
    pool.run(jobOf(taskId), { service: { describe() {} }, log: { write: console.error }, settle, exited });
  });

const workloads = [
  { name: "bare echo", count: 2000, step: () => new Promise((done) => echo.once("message", done).send(jobOf("add"))) },
  { name: "task", count: 2000, step: () => run("add") },
  { name: "task, 32 at once", count: 100, atOnce: 32, step: () => run("add") },
  { name: "bare bash", count: 50, step: () => once(spawn("bash", ["-c", "true"]), "close") },
  { name: "bash task", count: 50, step: () => run("shell") },
].map((workload) => ({ ...workload, samples: [] }));

for (let round = 0; round < ROUNDS; round++) {
  for (const { count, atOnce = 1, step, samples } of workloads) {
    const start = performance.now();
    const chain = async () => {
      for (let done = 0; done < count; done++) await step();
    };
    await Promise.all(Array.from({ length: atOnce }, chain));
    samples.push(Math.round(((performance.now() - start) * 1000) / count / atOnce));
  }
}
for (const { name, samples } of workloads) {
  samples.sort((left, right) => left - right);
  console.log(JSON.stringify({ name, bestMicroseconds: samples[0], medianMicroseconds: samples[ROUNDS >> 1] }));
}
echo.kill();
await pool.close();
rmSync(folder, { recursive: true });

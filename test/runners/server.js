// A small server for tests that kill it or measure it: it runs one job of jobs.ts, and prints what happens as JSON.
import { createParser } from "../../dist/runtimes/node/parse/parser.js";
import { createRunnerPool } from "../../dist/runtimes/node/run/pool.js";
import { createLogs } from "../../dist/services/logs.js";

const { dagsFolder, cacheFolder, job } = JSON.parse(process.argv[2]);
const options = { dagsFolder, cacheFolder, environment: { PATH: process.env.PATH }, parseTimeoutMs: 60_000 };
const parser = createParser(options);
const { bundle } = await parser.parse("jobs.ts");
await parser.close();

const say = (message) => console.log(JSON.stringify(message));
const interrupted = new Promise((resolve) => process.on("SIGINT", () => resolve(null)));
const pool = createRunnerPool({ ...options, loadBundle: async () => bundle });
const before = process.resourceUsage().maxRSS;
pool.run(job, {
  service: { describe: say, variable: () => interrupted },
  log: createLogs(cacheFolder).open({ callbackId: 1 }),
  settle: (outcome) => say({ outcome, grownKilobytes: process.resourceUsage().maxRSS - before }),
  exited: () => pool.close(),
});

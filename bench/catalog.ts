// How long the catalog takes to load N files, to restart on them, and to make a saved file live.
// Usage: npx tsx bench/catalog.ts [N]
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { startCatalog } from "../src/catalog/catalog.js";
import type { Submit } from "../src/model/commands.js";
import { createParser } from "../src/runtimes/node/parse/parser.js";
import { leaseBidder } from "../src/scheduler/lease.js";
import { Scheduler } from "../src/scheduler/scheduler.js";
import { loadBundle } from "../src/store/bundles.js";
import { openDatabase } from "../src/store/open.js";

const files = Number(process.argv[2] ?? 1000);
const home = mkdtempSync(join(tmpdir(), "millrace-bench-"));
const dagsFolder = join(home, "dags");
mkdirSync(dagsFolder);
const save = (index: number, task: string): void =>
  writeFileSync(
    join(dagsFolder, `dag-${index}.ts`),
    `import { dag } from "millrace";
     export default dag("dag_${index}", { schedule: "@daily" }, (d) => { d.task("${task}", () => 1); });`,
  );
for (let index = 0; index < files; index++) save(index, "first");

const database = await openDatabase(join(home, "millrace.db"));
const bid = await leaseBidder(database)();
// With no executor it starts nothing, and needs no more than this.
const scheduler = new Scheduler({ database, ...bid, alerts: [], parallelism: 1, queues: {} } as never);
const options = { dagsFolder, cacheFolder: join(home, "cache"), environment: {}, parseTimeoutMs: 30_000 };
const parser = createParser({ ...options, loadBundle: (hash) => loadBundle(database, hash) });
let onRegistered = (): void => {};
const submit: Submit = (name, input) => scheduler.submit(name, input).finally(() => onRegistered());
const start = (): ReturnType<typeof startCatalog> =>
  startCatalog({ ...options, runtimes: [parser], database, submit, salt: "", watch: true, log: console.error });

async function time(work: () => Promise<unknown>): Promise<number> {
  const began = performance.now();
  await work();
  return Math.round(performance.now() - began);
}

let catalog = start();
const loadMs = await time(() => catalog.ready);
await catalog.close();
catalog = start();
const restartMs = await time(() => catalog.ready);
// Long enough for the parsers to end, so that the save starts one.
const before = process.cpuUsage();
await sleep(12_000);
const { user, system } = process.cpuUsage(before);
const idleCpuMs = Math.round((user + system) / 1000);
const saveMs = await time(
  () =>
    new Promise<void>((resolve) => {
      onRegistered = resolve;
      save(0, "second");
    }),
);
console.log(JSON.stringify({ files, loadMs, restartMs, idleCpuMs, saveMs }));

await catalog.close();
await parser.close();
await scheduler.stop();
await database.close();
rmSync(home, { recursive: true });

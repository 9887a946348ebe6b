// The web UI in Chromium: the grid beside Airflow's, and how smooth it stays at large sizes.
// Needs `chromium`, and `airflow` on PATH or from `npm run bench:setup`.
// Run `npx tsx bench/ui.ts`, or name a part: `grid` or `smoothness`. `--short` only shows that it works.
import { join } from "node:path";
import { parseArgs } from "node:util";
import { DatabaseSync } from "@photostructure/sqlite";
import type { Browser, BrowserContextOptions, Page } from "playwright-core";
import { buildUi } from "../scripts/build-ui.js";
import { compile } from "../scripts/compile.js";
import { serve } from "../src/api/server.js";
import { signInLink } from "../src/api/sessions.js";
import { ensureAdmin } from "../src/services/access/users.js";
import { launchChromium } from "../test/support/browser.js";
import { findProgram, requireProgram } from "../test/support/find-program.js";
import { openEngine } from "../test/support/live-engine.js";

const peer = (name: string) => import(new URL(`peers/${name}.mjs`, import.meta.url).href);
const { cleanUp, defer, range, requestJson, tempDir } = await peer("harness");

const { values: flags, positionals: parts } = parseArgs({
  options: { short: { type: "boolean" } },
  allowPositionals: true,
});
const SIZES = { tasks: 200, runs: 25, loads: 5, frames: 240, largeRuns: 100, logBatches: 1500 };
const SHORT = { tasks: 20, runs: 12, loads: 1, frames: 10, largeRuns: 2, logBatches: 2 };
const { tasks: TASKS, runs: RUNS, loads: LOADS, frames: FRAMES, largeRuns, logBatches } = flags.short ? SHORT : SIZES;
const SCREEN = { viewport: { width: 1920, height: 1080 } };
const PATIENCE_MS = 300_000;

// Tasks come in layers of ten, each after two of the layer before.
const DAGS = `
import { dag } from "millrace";
const layered = (id, count) => dag(id, {}, (d) => {
  const tasks = [];
  for (let i = 0; i < count; i++) {
    const after = i < 10 ? [] : [tasks[i - 10], tasks[i - 10 - (i % 10) + ((i + 1) % 10)]];
    tasks.push(d.task("t" + String(i).padStart(3, "0"), { after }));
  }
});
export const dags = [layered("compared", ${TASKS}), layered("large", 500), layered("huge", 1000)];
export const loud = dag("loud", {}, (d) => {
  d.task("print", () => {
    const line = (number) => ("line " + number + " ").padEnd(107, "lorem ipsum ");
    for (let i = 0; i < ${logBatches}; i++) {
      console.log(Array.from({ length: 1000 }, (_, j) => line(i * 1000 + j)).join("\\n"));
    }
  });
});`;
const PYTHON = `
    from airflow.providers.standard.operators.empty import EmptyOperator
    tasks = [EmptyOperator(task_id=f"t{i:03}") for i in range(${TASKS})]
    for i in range(10, ${TASKS}):
        [tasks[i - 10], tasks[i - 10 - i % 10 + (i + 1) % 10]] >> tasks[i]`;

interface Site {
  url: string;
  session: BrowserContextOptions;
}

async function startMillrace(browser: Browser): Promise<Site & { run(dagId: string, count: number): Promise<void> }> {
  const engine = await openEngine({ folder: tempDir("ui"), files: { "bench.ts": DAGS }, settings: { port: 0 } });
  defer(() => engine.stop());
  const server = await serve(engine.platform);
  defer(() => server.close());
  await ensureAdmin(engine.platform);
  const context = await browser.newContext();
  await context.request.get(await signInLink(engine.platform, "admin"));
  async function run(dagId: string, count: number): Promise<void> {
    for (const index of range(count)) await engine.run(dagId, { runId: `run${index}` });
  }
  return { url: server.url, session: { ...SCREEN, storageState: await context.storageState() }, run };
}

/** Its runs are made through its API and then written as successful, which spares it 5,000 tasks. */
async function startAirflow(): Promise<Site> {
  const { createHome } = await peer("airflow");
  const { url, home, cli, serve: start, password, writeDag } = await createHome({}, findProgram("airflow"));
  writeDag("compared", PYTHON);
  await cli("db", "migrate");
  await cli("dags", "reserialize");
  start("api-server");
  await (await peer("operations")).untilHealthy(url, ["metadatabase"]);
  const { access_token: token } = await requestJson(`${url}/auth/token`, {
    body: { username: "admin", password: password() },
  });
  for (const index of range(RUNS))
    await requestJson(`${url}/api/v2/dags/compared/dagRuns`, {
      token,
      body: { dag_run_id: `run${index}`, logical_date: null },
    });
  const database = new DatabaseSync(join(home, "airflow.db"), { timeout: 30_000 });
  const done = "state = 'success', start_date = datetime('now', '-1 second'), end_date = datetime('now')";
  database.exec(`update dag_run set ${done}; update task_instance set ${done}, duration = 1, try_number = 1`);
  database.close();
  const cookie = {
    name: "_token",
    value: token,
    domain: new URL(url).hostname,
    path: "/",
    expires: -1,
    httpOnly: true,
    secure: false,
    sameSite: "Lax" as const,
  };
  return { url, session: { ...SCREEN, storageState: { cookies: [cookie], origins: [] } } };
}

/** From asking for the page to the frame in which the first task has a cell for every run. */
async function timeGrid(page: Page, url: string, cells: string): Promise<number> {
  await page.goto("about:blank");
  // Airflow shows ten runs unless it is told otherwise.
  await page.goto(`${url}/dags/compared?limit=${RUNS}`, { waitUntil: "commit", timeout: PATIENCE_MS });
  const shown = `document.querySelectorAll(${JSON.stringify(cells)}).length >= ${RUNS}`;
  return page.evaluate(`new Promise((done) => {
    const look = () => ${shown} ? setTimeout(() => done(performance.now())) : requestAnimationFrame(look);
    look();
  })`);
}

const quantile = (values: number[], share: number): number =>
  Math.round(values.toSorted((a, b) => a - b)[Math.ceil(share * values.length) - 1] ?? 0);

async function compareGrids(browser: Browser, millrace: Site): Promise<void> {
  const sites = [
    { name: "Millrace", ...millrace, cells: 'a[title="t000: Success"]' },
    { name: "Airflow", ...(await startAirflow()), cells: 'a[id^="grid-run"][id$="-t000"]' },
  ].map((site) => ({ ...site, cold: [] as number[], warm: [] as number[] }));
  // They take turns, so that both meet the same load. The first turn warms the servers, and is not counted.
  for (const turn of range(LOADS + 1)) {
    for (const { url, session, cells, cold, warm } of sites) {
      const context = await browser.newContext(session);
      const page = await context.newPage();
      for (const times of turn === 0 ? [[] as number[]] : [cold, warm]) times.push(await timeGrid(page, url, cells));
      await context.close();
    }
  }
  console.log(`A grid of ${TASKS} tasks by ${RUNS} runs on screen, in ms (median of ${LOADS}):`);
  console.table(
    Object.fromEntries(
      sites.map(({ name, cold, warm }) => [
        name,
        { "empty cache": quantile(cold, 0.5), "warm cache": quantile(warm, 0.5) },
      ]),
    ),
  );
}

/** The page's CPU time is given beside the frames' wall time, which other work on the machine stretches. */
async function measure(page: Page, work: () => Promise<unknown>): Promise<Record<string, number>> {
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("Performance.enable", { timeDomain: "threadTicks" });
  const metric = async (wanted: string): Promise<number> =>
    (await devtools.send("Performance.getMetrics")).metrics.find(({ name }) => name === wanted)?.value ?? 0;
  const before = await metric("TaskDuration");
  await page.evaluate(`{
    const times = window.times = [];
    const note = (time) => { times.push(time); if (window.times === times) requestAnimationFrame(note); };
    requestAnimationFrame(note);
  }`);
  await work();
  const times: number[] = await page.evaluate(
    "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(() => done(times))))",
  );
  const gaps = times.slice(1).map((time, index) => time - (times[index] as number));
  const busyMs = 1000 * ((await metric("TaskDuration")) - before);
  await devtools.send("HeapProfiler.collectGarbage");
  return {
    "median frame ms": quantile(gaps, 0.5),
    "95% ms": quantile(gaps, 0.95),
    "longest ms": quantile(gaps, 1),
    "CPU ms a frame": Number((busyMs / gaps.length).toFixed(1)),
    "CPU ms": Math.round(busyMs),
    "heap MB": Math.round((await metric("JSHeapUsedSize")) / 2 ** 20),
  };
}

async function measureSmoothness(browser: Browser, { url, session }: Site): Promise<void> {
  const page = await (await browser.newContext(session)).newPage();
  page.setDefaultTimeout(PATIENCE_MS);
  const scroll = (selector: string, x: number, y: number) => () =>
    page.evaluate(`(async () => {
      for (let i = 0; i < ${FRAMES}; i++) {
        document.querySelector("${selector}").scrollBy(${x}, ${y});
        await new Promise(requestAnimationFrame);
      }
    })()`);
  async function open(path: string, selector: string): Promise<void> {
    await page.goto(url + path);
    await page.waitForSelector(selector);
  }
  const figures: Record<string, Record<string, number>> = {};
  await open("/dags/large?runs=100", ".panel tbody tr");
  figures[`scrolling a grid of 500 by ${largeRuns}`] = await measure(page, scroll(".matrix", -4, 40));
  await open("/dags/loud/runs/run0/tasks/print", ".log p");
  figures[`scrolling a log of ${await page.locator(".log-position").innerText()}`] = await measure(
    page,
    scroll(".log", 0, -120),
  );
  await open("/dags/huge/details", ".facts");
  figures["opening a graph of 1,000"] = await measure(page, async () => {
    await page.click('a[href$="view=graph"]');
    await page.locator(".node").nth(999).waitFor({ state: "attached" });
  });
  figures["panning it"] = await measure(page, scroll(".diagram > section", 40, 0));
  console.table(figures);
}

const wanted = (part: string): boolean => parts.length === 0 || parts.includes(part);
try {
  await compile();
  await buildUi();
  const browser = await launchChromium(requireProgram("chromium"));
  defer(() => browser.close());
  const millrace = await startMillrace(browser);
  if (wanted("grid")) {
    await millrace.run("compared", RUNS);
    await compareGrids(browser, millrace);
  }
  if (wanted("smoothness")) {
    for (const [dagId, count] of Object.entries({ large: largeRuns, huge: 1, loud: 1 }))
      await millrace.run(dagId, count);
    await measureSmoothness(browser, millrace);
  }
} finally {
  await cleanUp();
}

import { expect, test } from "vitest";
import { describeWith } from "../support/programs.js";
import { button, eventually, link, shows, useSite } from "./support.js";

const LINES = 200_000;

const DAGS = `
  import { dag } from "millrace";
  const chained = (id, count) => dag(id, {}, (d) => {
    const tasks = [];
    for (let i = 0; i < count; i++) tasks.push(d.task("t" + i, { after: i < 10 ? [] : [tasks[i - 10]] }));
  });
  export const dags = [chained("large", 500), chained("huge", 1000)];
  export const loud = dag("loud", {}, (d) => {
    // With its time and stream, a line takes 1,050 bytes.
    d.task("print", () => {
      const line = (number) => ("line " + number + ": ").padEnd(1017, "x");
      for (let done = 0; done < ${LINES}; done += 500) console.log(Array.from({ length: 500 }, (_, i) => line(done + i + 1)).join("\\n"));
    });
  });`;

describeWith(["chromium"], "the web UI at large sizes", (chromium) => {
  const { site, visit } = useSite(chromium, () => ({ files: { "large.ts": DAGS } }));

  test("a log of 200 MB is paged: its end, start and any match are reached with few lines in the page", async () => {
    await site.run("loud", { runId: "one" });
    const page = await visit("/dags/loud/runs/one/tasks/print");
    const log = page.getByRole("log");
    const numbers = () =>
      log.locator("p").evaluateAll((lines) => lines.map((line) => Number(/\d+/.exec(line.textContent))));
    await shows(log, `line ${LINES}:`);
    await shows(page, "200.3 MB");
    await button(page, "Go to the start").click();
    await shows(log, "line 1:");
    await eventually(async () => {
      await log.evaluate((frame) => frame.scrollBy(0, 2000));
      return (await numbers())[0];
    }).toBeGreaterThan(100);
    const shown = await numbers();
    expect(shown).toEqual(shown.map((_, index) => shown[0] + index));
    expect(shown.length).toBeLessThan(300);

    await page.getByLabel("Search the log").fill("LINE 54321:");
    await page.keyboard.press("Enter");
    const match = log.locator("p[aria-current] mark");
    expect(await match.innerText()).toBe("line 54321:");
    await eventually(async () => (await numbers()).length).toBeGreaterThan(40);
    const [frame, line] = [await log.boundingBox(), await match.boundingBox()];
    expect([line.y > frame.y, line.y < frame.y + frame.height]).toEqual([true, true]);
    await button(page, "Wrap lines").click();
    await eventually(() => log.evaluate((element) => element.scrollWidth > element.clientWidth)).toBe(true);
    const download = await page.request.head(await link(page, "Download the log").getAttribute("href"));
    expect(download.headers()["content-disposition"]).toContain("loud.print.1.log");
  });

  test("a grid of 500 tasks by 100 runs draws only what is in view", async () => {
    for (let run = 0; run < 100; run++) await site.run("large", { runId: `run${run}` });
    const page = await visit("/dags/large?runs=100");
    const grid = page.locator(".matrix");
    await grid.locator('a[href*="/run99/tasks/t0?"]').waitFor();
    await grid.evaluate((frame) => frame.scrollTo(0, frame.scrollHeight));
    await grid.locator('a[href*="/run0/tasks/t499?"]').click();
    await page.waitForURL("**/runs/run0/tasks/t499?runs=100");
    expect(await grid.locator(".matrix-row a").count()).toBeLessThan(2500);
  });

  test("a graph of 1,000 tasks is laid out in a worker", async () => {
    const page = await visit("/dags/huge/details");
    const worker = page.waitForEvent("worker");
    await link(page, "Graph").click();
    expect((await worker).url()).toContain("elk-worker");
    await page.locator(".node").first().waitFor({ state: "attached", timeout: 100_000 });
    await eventually(() => page.locator(".node").count()).toBe(1000);
  });
});

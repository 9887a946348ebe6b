import { join } from "node:path";
import { expect, test } from "vitest";
import { tempFolder } from "../support/folders.js";
import { describeWith } from "../support/programs.js";
import { button, confirm, link, panel, useSite } from "./support.js";

describeWith(["chromium"], "the market example in the web UI", (chromium) => {
  const dagsFolder = join(import.meta.dirname, "../../examples/market-forecast/dags");
  const { site, visit } = useSite(chromium, () => ({ settings: { dagsFolder } }));

  test("it is triggered, and its report opens in a sandbox beside the grid", async () => {
    await site.api.call("POST /api/v2/variables", { body: { key: "market_data_folder", value: tempFolder() } });
    const page = await visit("/dags/market_forecast");
    await button(page, "Trigger").click();
    await page.getByLabel("source").waitFor();
    await confirm(page, "Trigger");
    await link(page, "report: Success").click({ timeout: 100_000 });
    const report = page.frameLocator("iframe");
    await report.locator("svg").first().waitFor();
    expect(await report.locator("body").innerText()).toMatch(/volatility/i);
    expect(await panel(page).locator("iframe").getAttribute("sandbox")).toBe("allow-scripts");
  });
});

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { describeWith } from "../support/programs.js";
import { nightly } from "./dags.js";
import { LOAD, NIGHT, useSeededSite } from "./seeded.js";
import { button, confirm, dialog, eventually, link, panel, reaches, shows } from "./support.js";

describeWith(["chromium"], "journeys in the web UI", (chromium) => {
  const { site, visit, go } = useSeededSite(chromium);

  test("signing in leads to the page that was asked for, and signing out leads back", async () => {
    const page = await visit(LOAD, { as: null });
    await page.getByLabel("Username").fill("admin");
    await page.getByLabel("Password").fill("not the password");
    await button(page, "Sign in").click();
    await shows(page, "Invalid credentials");
    await page.getByLabel("Password").fill(site.password);
    await page.keyboard.press("Enter");
    await reaches(page, "failed");
    expect(page.url()).toBe(site.url + LOAD);
    await button(page, "admin").click();
    await button(page, "Sign out").click();
    await page.getByLabel("Username").waitFor();
    expect((await page.request.get(`${site.url}/api/millrace/me`)).status()).toBe(401);
  });

  test("single sign-on says why somebody is turned away, and leads others to the page that they asked for", async () => {
    async function signOn(login: string) {
      const page = await visit(LOAD, { as: null });
      await link(page, "Use single sign-on").click();
      await page.getByLabel("Login").fill(login);
      await button(page, "Go on").click();
      return page;
    }
    const refused = await signOn("bo");
    await shows(refused.getByRole("alert"), "has no role here");
    const page = await signOn("ana");
    await button(panel(page), "Clear").waitFor();
    expect([page.url(), await button(page, "ana").count()]).toEqual([site.url + LOAD, 1]);
  });

  test("Home shows a failure's cause with no click and its log with one, and each count opens what it counted", async () => {
    const page = await visit("/");
    const failure = page.locator("article", { hasText: NIGHT });
    await shows(failure, "The warehouse is full");
    await shows(failure, "nightly.ts:6");
    await shows(page, /unknown option "shedule"/);
    await shows(page, "Ship it?");
    await link(failure, "Log").click();
    await shows(page.getByRole("log"), "loading 3 rows");

    for (const [label, count] of Object.entries({
      "Failed runs": 2,
      "Failed tasks": 2,
      Running: 1,
      Succeeded: 1,
      "Failing DAGs": 2,
      "Paused DAGs": 1,
    })) {
      await link(page, "Home").click();
      await link(page.getByLabel("Counts"), `${label} ${count}`).click();
      await eventually(() => page.locator("tbody tr").count()).toBe(count);
    }
  });

  test("a viewer is offered no control, and is refused by the server", async () => {
    const page = await visit("/", { as: "vera" });
    const controls = page
      .getByRole("button", { name: /^(Trigger|Backfill|Clear|Mark|Approve|Reject|Add|Delete|Cancel)/ })
      .or(page.getByRole("switch"))
      .or(page.getByRole("checkbox"));
    for (const [path, text] of [
      ["/", "Ship it?"],
      ["/dags", "nightly"],
      ["/dag_runs", NIGHT],
      [LOAD, "loading 3 rows"],
    ] as const) {
      await go(path);
      await Promise.all([shows(page, text), shows(page, "vera")]);
      expect(await controls.count(), path).toBe(0);
    }
    expect(await link(page, "Connections").count()).toBe(0);
    await go("/connections");
    await shows(page.getByRole("alert"), `needs the role op or admin, and "vera" is a viewer`);
    const forced = await page.request.post(`${site.url}/api/v2/dags/nightly/dagRuns`, { data: { logical_date: null } });
    expect(forced.status()).toBe(403);
  });

  test("fix the file, clear, and it turns green with no reload; the change shows as a diff", async () => {
    const page = await visit(LOAD);
    await link(panel(page), "nightly.ts:6").waitFor();
    await page.evaluate("window.neverReloaded = true");
    site.write({ "nightly.ts": nightly(`console.log("all loaded");`) });
    await site.until(
      async () =>
        (await site.api.call("GET /api/v2/dags/{dag_id}/dagVersions", { params: { dag_id: "nightly" } }))
          .total_entries === 2,
    );
    await button(panel(page), "Clear").click();
    await shows(dialog(page), "2 task instances will be cleared");
    await confirm(page, "Clear");
    await reaches(page, "success");
    await link(page, "report: Success").waitFor();
    await shows(page.getByRole("log"), "all loaded");
    await page.getByRole("button", { name: "Try 1" }).click();
    await shows(panel(page), "The warehouse is full");
    expect(await page.evaluate("window.neverReloaded")).toBe(true);

    await link(page, "Code").click();
    await page.getByLabel("Compare with").selectOption("1");
    await shows(page.locator("del"), "The warehouse is full");
    await shows(page.locator("ins"), "all loaded");
  });

  test("the palette triggers a DAG with a form made from its params, and a refusal keeps what was typed", async () => {
    const page = await visit("/dags");
    await link(page, "ingest.v2").waitFor();
    await page.keyboard.press("Control+k");
    await page.keyboard.type("trigger ingest");
    await page.getByRole("option", { name: "Trigger ingest.v2", selected: true }).waitFor();
    await page.keyboard.press("Enter");
    const form = dialog(page);
    await form.getByLabel("region").selectOption({ label: "us" });
    await form.getByLabel("tables").fill("orders\n\nrefunds\n");
    await form.getByLabel("who").fill("a");
    await form.getByLabel("limit").fill("");
    await button(form, "Trigger").click();
    await shows(form.getByRole("alert"), "limit cannot be empty");
    await form.getByLabel("limit").fill("25");
    await form.getByLabel("days").fill("");
    await button(form, "Trigger").click();
    await shows(form.getByRole("alert"), /who/);
    await form.getByLabel("who").fill(`a "b"; $(c)`);
    await confirm(page, "Trigger");
    await reaches(page, "success");
    const [{ runId }] = await site.runs("ingest.v2");
    expect(await (await site.inspect("ingest.v2", runId)).value("echo")).toEqual({
      region: "us",
      limit: 25,
      days: null,
      dry: false,
      tables: ["orders", "refunds"],
      who: `a "b"; $(c)`,
    });
  });

  test("a backfill is previewed and shows its progress; its runs are in the calendar, and can be marked in bulk", async () => {
    const page = await visit("/dags/daily");
    await button(page, "Backfill").click();
    await page.getByLabel("From", { exact: true }).fill("2025-03-01");
    await page.getByLabel("To", { exact: true }).fill("2025-03-03");
    await shows(dialog(page), "3 runs will be made");
    expect(await dialog(page).getByRole("listitem").allInnerTexts()).toEqual(
      [1, 2, 3].map((day) => `2025-03-0${day} 00:00:00`),
    );
    await confirm(page, "Start backfill");
    await link(page, /3 of 3/).click();
    await eventually(() => page.locator("tbody tr", { hasText: "Success" }).count()).toBe(3);
    await page.getByLabel("Select all").check();
    await page.getByLabel(/Select .*2025-03-01/).uncheck();
    await button(page.getByRole("toolbar"), "Mark").click();
    await button(dialog(page), "Failed").click();
    await confirm(page, "Mark failed");
    expect((await site.runs("daily")).map(({ state }) => state)).toEqual(["success", "failed", "failed"]);
    await go("/dags/daily/calendar?to=2025-03");
    await link(page, "2025-03-02: 1 failed").click();
    await eventually(() => page.locator("tbody .run-id").allInnerTexts()).toEqual([
      expect.stringContaining("2025-03-02"),
    ]);
  });

  test("a backfill that is paused starts no more runs until it is resumed", async () => {
    const body = { dag_id: "reviewed", from_date: "2025-03-01", to_date: "2025-03-02", max_active_runs: 1 };
    await site.api.call("POST /api/v2/backfills", { body });
    async function approveRun(place: number) {
      const run = await site.until(async () => (await site.runs("reviewed"))[place]);
      await site.when(run, ({ states }) => states.review === "awaiting_input");
      await site.submit("respond", { dagId: run.dagId, runId: run.runId, taskId: "review", approved: true, user: "a" });
      await site.ended(run);
    }
    const page = await visit("/dags/reviewed/backfills");
    await shows(page, "0 of 2");
    await button(page, "Pause the backfill").click();
    await shows(page.locator("tbody"), "Paused");
    await approveRun(0);
    await shows(page, "1 of 2");
    expect(await site.runs("reviewed")).toHaveLength(1);
    await button(page, "Resume the backfill").click();
    await approveRun(1);
    await Promise.all([shows(page.locator("tbody"), "Done"), shows(page, "2 of 2")]);
  });

  test("an approval is given from Home", async () => {
    const page = await visit("/");
    await button(page, "Approve").click();
    await dialog(page).getByLabel("Note").fill("Looks right");
    await confirm(page, "Approve");
    await page.getByText("Ship it?").waitFor({ state: "detached" });
    const run = await site.ended({ dagId: "release", runId: "one" });
    expect([run.state, await run.value("sign_off")]).toEqual(["success", { by: "admin", note: "Looks right" }]);
  });

  test("an approval is rejected, and the task that it skipped can be marked", async () => {
    const ref = await site.trigger("release", { runId: "two" });
    const page = await visit("/approvals");
    await button(page.locator("tr", { has: link(page, "two") }), "Reject").click();
    await confirm(page, "Reject");
    expect((await site.ended(ref)).states.ship).toBe("skipped");
    await go("/dags/release/runs/two/tasks/ship");
    await button(panel(page), "Mark").click();
    await shows(dialog(page), "1 task instance will be marked success");
    await confirm(page, "Mark success");
    await reaches(page, "success");
    expect((await site.inspect("release", "two")).states.ship).toBe("success");
  });

  test("the DAG list is searched and filtered, and a DAG is paused from it", async () => {
    const page = await visit("/dags");
    const listed = () => eventually(() => page.locator("tbody a.strong").allInnerTexts());
    await page.getByLabel("Search DAGs").fill("night");
    await listed().toEqual(["nightly"]);
    await page.getByRole("switch", { name: "nightly is active", checked: true }).click();
    await page.getByRole("switch", { name: "nightly is active", checked: false }).waitFor();
    await go("/dags");
    await page.getByLabel("Paused", { exact: true }).selectOption("true");
    await listed().toEqual(["daily", "nightly"]);
    await page.getByLabel("Tag", { exact: true }).selectOption("finance");
    await listed().toEqual(["nightly"]);
    await page.getByRole("switch", { name: "nightly is active" }).click();
    await listed().toEqual([]);
  });

  test("clearing one item of a mapped group clears that item and the collector, as previewed", async () => {
    const page = await visit("/dags/tables");
    await link(page, "table.dump: 3 success").click();
    await link(panel(page), "table.dump [1]").click();
    await page.waitForURL("**/tasks/table.dump/mapped/1");
    await shows(panel(page), "Try 1 of 1");
    await button(panel(page), "Clear").click();
    await shows(dialog(page), "3 task instances will be cleared");
    const previewed = await dialog(page).locator("li > span:nth-child(2)").allInnerTexts();
    await confirm(page, "Clear");
    const { instances } = await site.ended({ dagId: "tables", runId: "one" });
    const rerun = instances
      .filter(({ tryNumber }) => tryNumber === 2)
      .map(({ taskId, mapIndex }) => (mapIndex < 0 ? taskId : `${taskId} [${mapIndex}]`));
    expect(previewed.sort()).toEqual(["table.dump [1]", "table.load [1]", "total"]);
    expect(rerun.sort()).toEqual(previewed);
  });

  test("a running task shows its progress and log as they come, the next says why it waits, and the run can be cancelled", async () => {
    const flag = join(site.folder, "flag");
    await site.trigger("slow", { runId: "one", params: { flag } });
    const page = await visit("/dags/slow/runs/one/tasks/work");
    await shows(page.getByRole("log"), "first line");
    await shows(page.getByRole("progressbar", { name: "Progress" }), "1 of 4");
    writeFileSync(flag, "");
    await shows(page.getByRole("log"), "second line");
    await link(page, "after: Not started").click();
    await shows(panel(page).locator(".notice", { hasText: "Why it is waiting" }), /work|upstream/);
    await link(panel(page), "one").click();
    await button(panel(page), "Add a note").click();
    await dialog(page).getByLabel("Note").fill("Stuck");
    await confirm(page, "Save");
    await button(panel(page), "Cancel run").click();
    await confirm(page, "Cancel 1 run");
    await reaches(page, "failed");
    expect((await site.inspect("slow", "one")).note).toBe("Stuck");
  });

  test("an asset is materialised, takes a posted event and has a lineage", async () => {
    const page = await visit("/assets");
    await button(page.locator("tr", { hasText: "file:///orders" }), "Materialise").click();
    await confirm(page, "Trigger");
    await reaches(page, "success");
    await link(page, "Assets").click();
    await link(page, "file:///orders").click();
    await eventually(() =>
      page
        .locator(".node strong")
        .allInnerTexts()
        .then((names) => names.sort()),
    ).toEqual(["consumer", "file:///orders", "producer"]);
    await button(page, "Post event").click();
    await page.getByLabel("Payload").fill(`{"rows": 7}`);
    await confirm(page, "Post");
    await page.locator("tr", { hasText: `{"rows":7}` }).getByRole("link", { name: "Success consumer" }).waitFor();
  });
});

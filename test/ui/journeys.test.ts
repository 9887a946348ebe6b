import { writeFileSync } from "node:fs";
import { join } from "node:path";
import axe from "axe-core";
import { beforeAll, expect, test } from "vitest";
import { describeWith } from "../support/programs.js";
import { freePort } from "../support/servers.js";
import { DAGS, MARKUP, nightly, PASSWORD } from "./dags.js";
import { button, confirm, DESKTOP, dialog, eventually, link, panel, reaches, shows, useSite } from "./support.js";

const NIGHT = "night:2025-01-01T02:00+01:00";
const LOAD = `/dags/nightly/runs/${encodeURIComponent(NIGHT)}/tasks/load`;

describeWith(["chromium"], "the web UI, under a sub-path", (chromium) => {
  const { site, visit, go } = useSite(chromium, async () => {
    const port = await freePort();
    return { files: DAGS, settings: { port, baseUrl: `http://127.0.0.1:${port}/team/millrace` } };
  });
  beforeAll(async () => {
    const { api, run } = site;
    await api.call("POST /api/v2/connections", {
      body: { connection_id: "warehouse", conn_type: "postgres", password: PASSWORD },
    });
    await api.call("POST /api/millrace/users", { body: { username: "vera", password: PASSWORD, role: "viewer" } });
    await run("nightly", { runId: NIGHT });
    for (const dagId of ["tables", "values"]) await run(dagId, { runId: "one" });
    await site.when(
      await site.trigger("release", { runId: "one" }),
      ({ states }) => states.sign_off === "awaiting_input",
    );
  });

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
    await form.getByLabel("limit").fill("25");
    await form.getByLabel("tables").fill("orders\n\nrefunds\n");
    await form.getByLabel("who").fill("a");
    await button(form, "Trigger").click();
    await shows(form.getByRole("alert"), /who/);
    await form.getByLabel("who").fill(`a "b"; $(c)`);
    await confirm(page, "Trigger");
    await reaches(page, "success");
    const [{ runId }] = await site.runs("ingest.v2");
    expect(await (await site.inspect("ingest.v2", runId)).value("echo")).toEqual({
      region: "us",
      limit: 25,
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

  test("an approval is given from Home", async () => {
    const page = await visit("/");
    await button(page, "Approve").click();
    await dialog(page).getByLabel("Note").fill("Looks right");
    await confirm(page, "Approve");
    await page.getByText("Ship it?").waitFor({ state: "detached" });
    const run = await site.ended({ dagId: "release", runId: "one" });
    expect([run.state, await run.value("sign_off")]).toEqual(["success", { by: "admin", note: "Looks right" }]);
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

  test("groups fold, the arrow keys move in the grid, and the graph and Gantt chart keep the choice", async () => {
    const page = await visit("/dags/tables/runs/one/tasks/table.dump");
    await reaches(page, "success");
    await page.locator(".matrix").press("ArrowDown");
    await page.waitForURL("**/tasks/table.load");
    await page.getByRole("button", { name: /^table/, expanded: true }).click();
    await eventually(() => page.locator(".matrix-row .clip").allInnerTexts()).toEqual(["table", "total"]);
    await link(page, "Graph").click();
    await shows(page.locator(".node[aria-current][data-state=success]"), "load");
    await link(page, "Gantt").click();
    await eventually(() => page.locator("[data-critical] .clip").allInnerTexts()).toEqual([
      "table.dump",
      "table.load",
      "total",
    ]);
  });

  test("NaN, a BigInt and a Date are shown, a password is not, and files are previewed", async () => {
    const page = await visit("/dags/values/runs/one/tasks/odd?tab=values");
    await shows(panel(page), "Result");
    expect(await panel(page).innerText()).toMatch(/NaN.*1180591620717411303424.*2020-02-29T00:00:00/s);

    const answers: Promise<string>[] = [];
    page.on(
      "requestfinished",
      (request) =>
        request.url().includes("/api/") &&
        answers.push(
          request
            .response()
            .then((response) => response?.text() ?? "")
            .catch(() => ""),
        ),
    );
    await link(page, "leak: Failed").click();
    await shows(panel(page), "Refused ***");
    await shows(page.getByRole("log"), "connecting with ***");
    await link(panel(page), /^Commands/).click();
    await shows(panel(page).locator(".code-block"), /echo connecting with .*\*\*\*/);
    await link(page, "Connections").click();
    await button(page, "Edit warehouse").click();
    expect(await dialog(page).getByLabel("Password").inputValue()).toBe("***");
    await confirm(page, "Save");
    const everything = (await Promise.all(answers)).join();
    expect([everything.includes("Refused ***"), everything.includes(PASSWORD)]).toEqual([true, false]);
    expect(
      (await site.api.call("POST /api/millrace/connections/reveal", { body: { connection_id: "warehouse" } })).password,
    ).toBe(PASSWORD);

    await go("/dags/values/runs/one/tasks/save");
    await shows(page.frameLocator("iframe").locator("body"), "confined");
    await page.getByLabel("File", { exact: true }).selectOption({ index: 0 });
    await eventually(() => panel(page).locator("th, td").allInnerTexts()).toEqual([
      "city",
      "note",
      "Oslo",
      "a;b",
      "Rome",
      "<b id=injected>x</b>",
    ]);
    await page.getByLabel("File", { exact: true }).selectOption({ index: 1 });
    await eventually(() => page.getByAltText("dot.svg").evaluate((image) => image.naturalWidth)).toBe(7);
  });

  test("markup in ids, params, notes, logs, errors and values shows as text", async () => {
    const runId = "<b id=injected>x";
    await site.run("markup", { runId, params: { text: MARKUP }, note: MARKUP });
    const run = `/dags/markup/runs/${encodeURIComponent(runId)}`;
    const page = await visit("/");
    const places = [
      ["/", ".issue .trail + .dotted"],
      ["/", ".failure"],
      [run, ".note"],
      [`${run}?tab=details`, ".code-block"],
      [`${run}/tasks/shout`, ".log"],
      [`${run}/tasks/shout?tab=values`, ".caption"],
      [`${run}/tasks/shout?tab=commands`, ".code-block"],
      ["/dags/markup/code", ".listing"],
      ["/xcoms", "table"],
    ];
    for (const [path, selector] of places) {
      await go(path);
      await page.locator(selector, { hasText: "<b id=injected>" }).first().waitFor();
      expect(await page.locator("#injected, img[src=x]").count(), path).toBe(0);
    }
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
    await button(page, "Materialise").click();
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

  test("an admin manages variables, connections, pools, users and tokens", async () => {
    const page = await visit("/variables");
    async function add(place: string, noun: string, fields: Record<string, string>) {
      await link(page, place).click();
      await button(page, `Add ${noun}`).click();
      for (const [label, text] of Object.entries(fields))
        await dialog(page).getByLabel(label, { exact: true }).fill(text);
    }
    await add("Variables", "variable", { Key: "a/b c", Value: "one\ntwo" });
    await confirm(page, "Save");
    expect(await site.platform.secrets.variables.get("a/b c")).toMatchObject({ value: "one\ntwo" });
    await button(page, "Delete a/b c").click();
    await confirm(page, "Delete");
    await shows(page, "No variables yet");
    await add("Connections", "connection", {
      Id: "self",
      Type: "generic",
      Host: "127.0.0.1",
      Port: new URL(site.url).port,
    });
    await button(dialog(page), "Test").click();
    await dialog(page).locator("output[data-state=success]").waitFor();
    await confirm(page, "Save");
    await add("Pools", "pool", { Name: "gpu", Slots: "3" });
    await confirm(page, "Save");
    await shows(page, "0 of 3");
    await add("Users", "user", { Username: "gil", Password: PASSWORD });
    await page.getByLabel("Only some DAGs").check();
    await page.getByLabel("May read").fill("night*");
    await page.getByLabel("May change").fill("daily");
    await confirm(page, "Save");
    await add("Tokens", "token", { Name: "ci", "Acts as": "gil" });
    await button(dialog(page), "Create").click();
    const token = await page.getByRole("textbox", { name: "The new token" }).inputValue();
    const me = await fetch(`${site.url}/api/millrace/me`, { headers: { authorization: `Bearer ${token}` } });
    expect(await me.json()).toMatchObject({ username: "gil" });

    const gil = await visit("/dags", { as: "gil" });
    await button(gil, "Trigger daily").waitFor();
    expect([await gil.locator("tbody tr").count(), await button(gil, "Trigger nightly").count()]).toEqual([2, 0]);
  });

  test("when the link drops there is a notice, and what was missed shows once it is back", async () => {
    const page = await visit("/dags/daily/runs");
    await shows(page, "3 runs");
    const notice = page.getByText("The link to the server is down");
    await site.whileAway(async () => {
      await notice.waitFor();
      await site.run("daily", { runId: "missed" });
      await shows(page, "3 runs");
    });
    await link(page, "missed").waitFor();
    await notice.waitFor({ state: "detached" });
  });

  test("the time zone and theme can be switched, and are remembered", async () => {
    const page = await visit("/dags/daily/runs");
    await shows(page, "2025-03-01 00:00:00");
    await button(page, "UTC").click();
    await page.keyboard.type("tokyo");
    await page.getByRole("option", { name: "Asia/Tokyo" }).click();
    await button(page, "Switch theme").click();
    await page.reload();
    await shows(page, "2025-03-01 09:00:00");
    expect(await page.evaluate("getComputedStyle(document.documentElement).colorScheme")).toBe("dark");
  });

  const DAG_PAGES = [
    "",
    "?view=graph",
    "?view=gantt",
    "/runs",
    "/tasks",
    "/calendar?to=2025-03",
    "/durations",
    "/code",
    "/code?compare=1",
    "/events",
    "/details",
  ];
  const PAGES = [
    ...[
      "/",
      "/dags",
      "/task_instances",
      "/approvals?view=answered",
      "/backfills",
      "/assets",
      "/assets/1",
      "/connections",
      "/pools",
      "/xcoms",
      "/users",
      "/tokens",
      "/system",
      "/import_errors",
    ],
    ...DAG_PAGES.map((path) => `/dags/nightly${path}`),
    `${LOAD}?try=1`,
  ];

  test("axe finds no serious violation in either theme, and no page is wider than a phone", {
    timeout: 300_000,
  }, async () => {
    const page = await visit("/login");
    const found = new Set<string>();
    async function audit(name: string) {
      // A theme changes nothing but colours.
      for (const [colorScheme, rules] of [
        ["light", {}],
        ["dark", { runOnly: ["color-contrast"] }],
      ] as const) {
        await page.emulateMedia({ colorScheme });
        const { violations } = await page.evaluate<axe.AxeResults>(
          `axe.run(${JSON.stringify({ ...rules, resultTypes: ["violations"] })})`,
        );
        for (const { id, impact, nodes } of violations) {
          if (impact === "serious" || impact === "critical")
            found.add(`${name} ${colorScheme}: ${id} in ${nodes[0]?.html} ${nodes[0]?.any[0]?.message}`);
        }
      }
    }
    await button(page, "Sign in").waitFor();
    await page.evaluate(axe.source);
    await audit("/login");
    for (const path of PAGES) {
      await page.setViewportSize(DESKTOP);
      await go(path);
      await page
        .locator("tbody, .empty, .issue, .log p, .node, .gantt, .month, .chart, .listing, ins, .facts")
        .first()
        .waitFor();
      await eventually(() => page.locator(".loading").count()).toBe(0);
      await audit(path);
      await page.setViewportSize({ width: 375, height: 700 });
      if (await page.locator("main").evaluate((main) => main.scrollWidth > main.clientWidth))
        found.add(`${path} is too wide`);
    }
    await button(panel(page), "Clear").click();
    await shows(dialog(page), "will be cleared");
    await audit("a dialog");
    await page.keyboard.press("Escape");
    await page.keyboard.press("Control+k");
    await page.getByRole("option", { name: /^nightly/ }).waitFor();
    await audit("the palette");
    expect([...found]).toEqual([]);
  });
});

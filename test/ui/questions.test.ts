import { expect, test } from "vitest";
import { describeWithAirflow, pythonOptions } from "../python/support.js";
import { describeWith } from "../support/programs.js";
import { button, confirm, dialog, panel, reaches, shows, useSite } from "./support.js";

const DAG = `
from airflow.sdk import DAG, Param
from airflow.providers.standard.operators.hitl import HITLOperator
with DAG("asks"):
    HITLOperator(
        task_id="choose",
        subject="Which regions?",
        body="Sales are up in the north.\\nPick any.",
        options=["north", "south", "west"],
        defaults=["south"],
        multiple=True,
        params={
            "why": Param(None, type=["string", "null"], minLength=3, description="For the record."),
            "budget": Param(10, type="integer", minimum=1),
            "urgent": Param(False, type="boolean"),
            "team": "sales",
        },
    )`;

describeWithAirflow("a Python task's question", () => {
  describeWith(["chromium"], "in the web UI", (chromium) => {
    const { site, visit } = useSite(chromium, (folder) => pythonOptions(folder, { files: { "asks.py": DAG } }));

    test("it is answered in a form, at the link that Airflow makes, and an input that does not fit is refused", async () => {
      const ref = await site.trigger("asks", { runId: "one" });
      const asked = await site.when(ref, ({ states, endedAt }) => states.choose === "awaiting_input" || endedAt);
      expect(asked.states.choose, await asked.log("choose")).toBe("awaiting_input");
      const page = await visit("/dags/asks/runs/one/tasks/choose/required_actions?map_index=-1");
      await button(panel(page), "Answer").click();
      const form = dialog(page);
      await shows(form, "For the record.");
      await form.getByLabel("north").check();
      await form.getByLabel("budget").fill("25");
      await form.getByLabel("urgent").selectOption("true");
      await form.getByLabel("why").fill("no");
      await button(form, "Answer").click();
      await shows(form.getByRole("alert"), /why.*too short/);
      await form.getByLabel("why").fill("growth");
      await confirm(page, "Answer");
      await reaches(page, "success");
      expect(await (await site.ended(ref)).value("choose")).toMatchObject({
        chosen_options: ["north", "south"],
        params_input: { why: "growth", budget: 25, urgent: true, team: "sales" },
        responded_by_user: { name: "admin" },
      });
    });
  });
});

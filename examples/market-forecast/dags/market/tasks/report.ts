import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { context, type Ref, type Scope } from "millrace";
import { email } from "millrace/operators";
import { symbolKey } from "../prices/bars.js";
import { page, SYMBOLS_IN_DETAIL } from "../report/page.js";
import { symbolSection } from "../report/symbol.js";
import { summaryOf } from "../report/words.js";
import type { Problem } from "../sources/files.js";
import { replaceFile } from "../storage/folder.js";
import { exportForecasts } from "../storage/forecasts.js";
import type { Outlook } from "./predict.js";
import { dataFolder, inDatabase, openTable, problemsOfRun, recipients } from "./support.js";

/** A task that was killed had no chance to note its problem. */
async function problemsBeside(outlooks: Outlook[], expected: string[]): Promise<Problem[]> {
  const { dag, run } = context();
  const noted = await problemsOfRun(dag.id, run.id);
  const known = new Set([...outlooks.map(({ featured }) => featured), ...noted].map(({ symbol }) => symbolKey(symbol)));
  const unexplained = new Map(expected.map((symbol) => [symbolKey(symbol), symbol]));
  for (const symbol of known) unexplained.delete(symbol);
  const problem = "a task did not finish. Its log says why.";
  return [...noted, ...[...unexplained.values()].map((symbol) => ({ symbol, problem }))];
}

async function render(outlooks: Outlook[], problems: Problem[]): Promise<string> {
  const { date } = context().run;
  const sections = [];
  for (const outlook of outlooks.slice(0, SYMBOLS_IN_DETAIL)) {
    sections.push(symbolSection(outlook, await openTable(outlook.featured.features), date));
  }
  return page({ date, outlooks, problems, sections }).markup;
}

/** The report is written however the symbols fared, since it is where their problems are told. */
export function declareReport(
  d: Scope<{ symbols: string[] }>,
  fetched: Ref<{ symbol: string }[]>,
  outlooks: Ref<Outlook[]>,
): void {
  const report = d.task(
    "report",
    { inputs: { fetched, outlooks }, rule: "all_done" },
    async ({ fetched = [], outlooks = [] }, { dag, run, params, saveFile }) => {
      const problems = await problemsBeside(outlooks, [...params.symbols, ...fetched.map(({ symbol }) => symbol)]);
      const markup = await render(outlooks, problems);
      const write = (path: string): void => writeFileSync(path, markup);
      const folder = await dataFolder();
      const report = join(folder, "reports", `${dag.id}-${run.date}.html`);
      const forecasts = join(folder, "forecasts.csv");
      replaceFile(report, write);
      await inDatabase((database) => exportForecasts(database, forecasts));
      const summary = summaryOf(outlooks, problems);
      console.log([...summary, `Report: ${report}`].join("\n"));
      return { summary, report, forecasts, file: await saveFile("report.html", write) };
    },
  );
  d.task("mail_report", { inputs: { report } }, async ({ report }, { run, skip }) => {
    // A backfill would send one for every date.
    const to = run.type === "backfill" ? undefined : await recipients("market_report_to");
    if (!to) return skip("There is nobody to mail this report to.");
    // Attached, because mail programs drop the charts from a message's body.
    await email({
      to,
      subject: `Market forecast, ${run.date}`,
      text: report.summary.join("\n"),
      attachments: [report.file],
    });
    return { to };
  });
}

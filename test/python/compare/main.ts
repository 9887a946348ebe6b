// Compares every task's state and XComs with those of Airflow's `dag.test()`: npm run compare:airflow [-- file.py ...]
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { compare, type Verdict } from "./compare.js";
import { NEED_A_SERVICE, TOO_LONG_FOR_AIRFLOW } from "./examples.js";

const only = process.argv.slice(2);
const folder = realpathSync(mkdtempSync(join(tmpdir(), "millrace-compare-")));
const verdicts: Verdict[] = [];
try {
  for await (const one of compare(folder, only.length > 0 ? only : undefined)) {
    verdicts.push(one);
    console.log(`${one.verdict.padEnd(9)} ${one.file} ${one.dagId ?? ""}${one.reason ? `\n  ${one.reason}` : ""}`);
  }
} finally {
  rmSync(folder, { recursive: true, force: true });
}
for (const [name, reason] of Object.entries({ ...NEED_A_SERVICE, ...TOO_LONG_FOR_AIRFLOW })) {
  if (only.length === 0) console.log(`left out  ${name}: ${reason}`);
}

const count = (wanted: Verdict["verdict"]) => verdicts.filter(({ verdict }) => verdict === wanted).length;
const [agree, differ, refused] = [count("agrees"), count("differs"), count("refused")];
const total = agree + differ + refused;
const tasks = verdicts.reduce((sum, one) => sum + (one.tasks ?? 0), 0);
console.log(`\n${agree} of ${total} DAGs agree (${((100 * agree) / total).toFixed(1)}%, ${tasks} task instances).`);
console.log(`${refused} are refused, and ${differ} differ.`);
process.exitCode = differ > 0 || agree === 0 || agree < 0.95 * total ? 1 : 0;

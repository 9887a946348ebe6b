import { expect, test } from "vitest";
import { tempFolder } from "../support/folders.js";
import { compare } from "./compare/compare.js";
import { describeWithAirflow } from "./support.js";

const SAMPLE = [
  "example_xcom.py",
  "example_dynamic_task_mapping.py",
  "example_setup_teardown_taskflow.py",
  "example_short_circuit_operator.py",
];

describeWithAirflow("Airflow's example DAGs", () => {
  test("a sample ends with the states and XComs that dag.test() gives", async () => {
    const verdicts = [];
    for await (const verdict of compare(tempFolder(), SAMPLE)) verdicts.push(verdict);
    expect(verdicts.filter(({ verdict }) => verdict !== "agrees")).toEqual([]);
    expect(new Set(verdicts.map(({ file }) => file))).toEqual(new Set(SAMPLE));
  });
});

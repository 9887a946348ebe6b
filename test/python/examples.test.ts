import { expect, test } from "vitest";
import { tempFolder } from "../support/folders.js";
import { compare, steady } from "./compare/compare.js";
import { describeWithAirflow } from "./support.js";

const SAMPLE = [
  "example_xcom.py",
  "example_dynamic_task_mapping.py",
  "example_setup_teardown_taskflow.py",
  "example_short_circuit_operator.py",
];

test("the comparison leaves out only the times that are near the clock", () => {
  const clock = Date.parse("2030-06-01T12:00:00Z");
  const near = ["2030-06-01 12:00:03.5", "2030-06-01T11%3A59%3A00", "Sat Jun  1 14:00:00 CEST 2030"];
  expect(steady([...near, { timestamp: clock / 1000 }], clock)).toEqual([
    ...near.map(() => "<time>"),
    { timestamp: "<time>" },
  ]);
  const far = ["2026-02-04T00:00:00", "Wed Feb  4 00:00:00 UTC 2026", { timestamp: 1_770_163_200 }];
  expect(steady(far, clock)).toEqual(far);
});

describeWithAirflow("Airflow's example DAGs", () => {
  test("a sample ends with the states and XComs that dag.test() gives", async () => {
    const verdicts = [];
    for await (const verdict of compare(tempFolder(), SAMPLE)) verdicts.push(verdict);
    expect(verdicts.filter(({ verdict }) => verdict !== "agrees")).toEqual([]);
    expect(new Set(verdicts.map(({ file }) => file))).toEqual(new Set(SAMPLE));
  });
});

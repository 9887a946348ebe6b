import { readdirSync } from "node:fs";
import { python } from "millrace/operators";
import { expect, test } from "vitest";
import { tempFolder } from "../support/folders.js";
import { describeWith } from "../support/programs.js";
import { attempt, inTask } from "./in-task.js";

const FILES = {
  "helper.py": "FACTOR = 3",
  "job.py": `
from __future__ import annotations
import dataclasses, datetime, decimal, json, sys
from helper import FACTOR

@dataclasses.dataclass
class Point:
    x: int

def scale(n, label="none"):
    print("noise")
    return {"n": Point(n).x * FACTOR, "label": label, "day": datetime.date(2026, 1, 2), "price": decimal.Decimal("0.10")}

if __name__ == "__main__":
    print(json.dumps({"argv": sys.argv[1:], "input": json.load(sys.stdin)}))
`,
};

describeWith(["python3"], "python", (interpreter) => {
  const call = (code, input) => inTask(() => python({ interpreter, code, function: "f", input }));

  test("calls a function of a file or a module, and leaves no bytecode", async () => {
    const cwd = tempFolder(FILES);
    const label = 'it\'s "é"\n😀';
    const named = { interpreter, file: `${cwd}/job.py`, function: "scale", input: { n: 2, label } };
    expect(await inTask(() => python(named))).toEqual({ n: 6, label, day: "2026-01-02", price: "0.10" });
    const positional = { interpreter, cwd, module: "job", function: "scale", input: [5] };
    expect(await inTask(() => python(positional))).toMatchObject({ n: 15, label: "none" });
    expect(readdirSync(cwd).sort()).toEqual(["helper.py", "job.py"]);
  });

  test("runs a script with arguments and JSON on stdin", async () => {
    const options = { interpreter, cwd: tempFolder(FILES), file: "job.py", args: ["a b", 2], input: { x: null } };
    expect(await inTask(() => python(options))).toEqual({ argv: ["a b", "2"], input: { x: null } });
    expect(await inTask(() => python({ interpreter, code: "print('done')" }))).toBe("done");
    expect(await inTask(() => python({ interpreter, code: "print(2 ** 60 + 1)" }))).toBe("1152921504606846977");
  });

  test("awaits a coroutine", async () => {
    expect(await call("async def f(): return [None]")).toEqual([null]);
  });

  test("an exception is in the error", async () => {
    await expect(call("def f(): raise KeyError('region')")).rejects.toThrow("KeyError: 'region'");
  });

  test("refuses what JSON would change", async () => {
    await expect(call("def f(): return [2 ** 53 + 1]")).rejects.toThrow("JavaScript would round");
    await expect(call("def f(): return float('nan')")).rejects.toThrow("Out of range float");
    await expect(call("def f(): return {1}")).rejects.toThrow("holds a set");
    await expect(call("def f(rate): pass", { rate: Number.NaN })).rejects.toThrow('cannot carry "rate"');
  });

  test("exit code 99 skips", async () => {
    expect(await attempt(() => python({ interpreter, code: "exit(99)" }))).toMatchObject({ state: "skipped" });
  });

  test("names a missing interpreter", async () => {
    await expect(inTask(() => python({ interpreter: "python0", code: "" }))).rejects.toThrow(
      "Cannot start python0: it is not installed",
    );
  });
});

import { onTestFinished, test } from "vitest";
import { tempFolder } from "../support/folders.js";
import { describeWith } from "../support/programs.js";
import type { Scenario } from "./main.js";
import { cleanUp } from "./processes.js";
import killStandalone from "./standalone.js";
import fuzz from "./standalone-fuzz.js";
import soak from "./standalone-soak.js";

const briefly = (scenario: (options: Scenario) => Promise<void>) => () => {
  const folder = tempFolder();
  onTestFinished(cleanUp);
  return scenario({ folder, short: true });
};
const onLinux = test.runIf(process.platform === "linux");

onLinux("kill -9 loses nothing, repeats nothing and leaves nothing", briefly(killStandalone));
onLinux("retention leaves no row, log or file of what has run", briefly(soak));
describeWith(["schemathesis"], "A fuzzer", () => test("gets no server error", briefly(fuzz)));

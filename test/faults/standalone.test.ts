import { onTestFinished, test } from "vitest";
import { tempFolder } from "../support/folders.js";
import { cleanUp } from "./processes.js";
import killStandalone from "./standalone.js";

test.runIf(process.platform === "linux")("kill -9 loses nothing, repeats nothing and leaves nothing", async () => {
  const folder = tempFolder();
  onTestFinished(cleanUp);
  await killStandalone({ folder, short: true });
});

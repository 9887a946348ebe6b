import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { installed } from "../../src/installation.js";

test("a temporary folder goes with a process that is killed", async () => {
  const program = `
    import { writeFileSync } from "node:fs";
    import { temporaryFolder } from ${JSON.stringify(installed("dist/runtimes/temporary-folder.js"))};
    const { path } = temporaryFolder("millrace test $(x) ");
    writeFileSync(path + "/file", "");
    process.stdout.write(path);
    process.stdin.resume();`;
  const child = spawn(process.execPath, ["--input-type=module", "-e", program]);
  onTestFinished(() => void child.kill("SIGKILL"));
  const path = String(await once(child.stdout, "data"));
  expect(existsSync(path)).toBe(true);
  child.kill("SIGKILL");
  await expect.poll(() => existsSync(path), { timeout: 60_000 }).toBe(false);
});

// Each shell's own completion system, on the script that `millrace completion` prints.
import { execFile } from "node:child_process";
import { symlinkSync } from "node:fs";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { installed } from "../../src/installation.js";
import { testProject } from "../support/cli.js";
import { describeWith } from "../support/programs.js";
import { dagFile } from "./dags.js";

/** Types `$2`, a tab and Enter at the interactive shell `$1`, in which `millrace` then prints the words that it got. */
const TYPIST = `zmodload zsh/zpty
zpty shell "$1"
zpty -w shell "$SETUP"
zpty -w shell 'millrace() { if [[ $1 = __complete ]]; then command millrace "$@"; else echo "got""[$*]"; fi; }; echo re""ady'
zpty -r shell output '*ready*'
zpty -w shell "$2"$'\\t'
zpty -r shell output '*got\\[*\\]*'
zpty -d shell
print -r -- "\${\${output##*got\\[}%%\\]*}"`;

const CASES = {
  "dags trig": "dags trigger",
  "dags list --out": "dags list --output",
  "dags list -o ya": "dags list -o yaml",
  "--home other tasks logs da": "--home other tasks logs daily",
  "--home other tasks logs daily ": "--home other tasks logs daily load",
  "pools import poo": "pools import pools.json",
};

async function completions(complete, variables = {}) {
  const project = testProject({ "dags/a.ts": dagFile("daily", 'd.task("load");'), "pools.json": "", "bin/.keep": "" });
  symlinkSync(installed("bin/millrace.js"), project.path("bin/millrace"));
  await project.ok("dags", "list", "--home", "other");
  const env = { PATH: `${project.path("bin")}:${process.env.PATH}`, HOME: project.folder, TERM: "xterm", ...variables };
  const run = async (program, ...words) =>
    (await promisify(execFile)(program, words, { cwd: project.folder, env })).stdout.trim();
  const lines = {};
  for (const typed of Object.keys(CASES)) lines[typed] = await complete(run, typed);
  return lines;
}

describeWith(["zsh", "bash"], "at a terminal", (zsh, bash) => {
  test.each([
    ["zsh", `${zsh} -f`, "autoload compinit; compinit -u -D; source <(millrace completion zsh)"],
    ["bash", `${bash} --norc`, "unset HISTFILE; source <(millrace completion bash)"],
  ])("%s completes commands, options, ids and files", async (_, shell, SETUP) => {
    const type = (run, typed) => run(zsh, "-f", "-c", TYPIST, "typist", shell, `millrace ${typed}`);
    expect(await completions(type, { SETUP })).toEqual(CASES);
  });
});

describeWith(["fish"], "fish", (fish) => {
  test("completes commands, options, ids and files", async () => {
    const script = "millrace completion fish | source; complete --do-complete $argv[1]";
    const ask = async (run, typed) =>
      typed.replace(/\S*$/, await run(fish, "--no-config", "-c", script, `millrace ${typed}`));
    expect(await completions(ask)).toEqual(CASES);
  });
});

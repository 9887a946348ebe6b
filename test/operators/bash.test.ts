import { bash } from "millrace/operators";
import { expect, test } from "vitest";
import { Tail } from "../../src/operators/commands/tail.js";
import { tempFolder } from "../support/folders.js";
import { attempt, inTask } from "./in-task.js";

test("resolves to the last line that is not empty", async () => {
  expect(await inTask(() => bash`printf 'one\n two \r\n\n'`)).toBe(" two ");
  expect(await inTask(() => bash`true`)).toBe("");
});

test("keeps backslashes, and takes the two escapes that a template forces", async () => {
  expect(await inTask(() => bash`x=ab; printf '%s ' 'a\nb\\' "\${x}c" \`echo d\` \$${5}`)).toBe("a\\nb\\\\ abc d $5 ");
});

test("an indented heredoc ends", async () => {
  const script = () => bash`
    text=$(cat <<EOF
      ${"deep"}
    EOF
    )
    echo "[$text]"
  `;
  expect(await inTask(script)).toBe("[  deep]");
});

test("takes a directory and an environment", async () => {
  const cwd = tempFolder();
  const env = { GREETING: "hi", HOME: undefined };
  expect(await inTask(() => bash({ cwd, env })`echo "$GREETING $PWD [$HOME] ${"!"}"`)).toBe(`hi ${cwd} [] !`);
  await expect(inTask(() => bash({ cwd: `${cwd}/no` })`true`)).rejects.toThrow(
    `the directory ${cwd}/no does not exist`,
  );
});

test("a failure anywhere fails it, with the code and the end of stderr", async () => {
  await expect(inTask(() => bash`(echo disk full >&2; exit 3) | cat; echo went on`)).rejects.toThrow(
    "bash exited with code 3:\ndisk full",
  );
  await expect(inTask(() => bash`kill -9 $$`)).rejects.toThrow("was killed by SIGKILL");
});

test("bash's line numbers are those of the template", async () => {
  const script = () => bash`true ${"a\nb"}
    no_such_command`;
  await expect(inTask(script)).rejects.toThrow("line 2: no_such_command");
});

test("exit code 99 skips", async () => {
  expect(await attempt(() => bash`exit 99`)).toMatchObject({ state: "skipped" });
});

test("stdin is empty, with values or without", async () => {
  expect(await inTask(async () => [await bash`wc -c`, await bash`: ${"a"}; wc -c`])).toEqual(["0", "0"]);
});

test("a background process that holds the pipe does not hold the task", async () => {
  const pid = await inTask(() => bash`sleep 600 & echo $!`);
  // It is still there to be killed.
  expect(process.kill(Number(pid))).toBe(true);
});

test("a plain string is refused", async () => {
  await expect(inTask(() => bash("echo hi"))).rejects.toThrow("bash takes a template");
});

test("the tail gives whole lines only", () => {
  const tail = new Tail(10);
  for (let count = 0; count < 50; count++) tail.push(Buffer.from("secret\n"));
  tail.push(Buffer.from("ab\ncd\n"));
  expect(tail.lines()).toEqual(["ab", "cd"]);
  tail.push(Buffer.from(`${"x".repeat(100)}\n`));
  expect(tail.lines()).toBeUndefined();
});

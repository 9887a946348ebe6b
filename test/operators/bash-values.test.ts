import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { bash } from "millrace/operators";
import { describe, expect, test } from "vitest";
import { tempFolder } from "../support/folders.js";
import { inTask } from "./in-task.js";

/** Runs a script in which each § is the value. */
function runWith(cwd, script, value) {
  const pieces = script.split("§");
  return bash({ cwd })(Object.assign(pieces, { raw: pieces }), ...pieces.slice(1).map(() => value));
}

/** Each writes the value to `out`, and perhaps a newline. */
const LITERAL_PLACES = [
  "printf %s § > out",
  'printf %s "§" > out',
  "printf %s '§' > out",
  "printf %s $'§' > out",
  "printf %s ''$UNSET§\"\" > out",
  'printf %s $"§" > out',
  `x="$(printf %s § "")$(printf .)"; printf %s "\\\${x%.}" > out`,
  ": \"$(printf %s '§' > out)\"",
  ': "$(case a in a) printf %s "§" > out;; esac)"',
  "cat <(printf %s §) > out",
  "cat > out <<EOF\n§\nEOF",
  "cat > out <<-EOF\n\t§\n\tEOF",
  ": <<EOF\n' \" $(printf %s § > out)\nEOF",
  "cat <<'A' > /dev/null; cat > out <<B\n\"\nA\n§\nB",
  "cat <<< § > out",
  "echo 'printf %s \"$2\"' > script; sh script -c § > out",
  "[[ a§ =~ ^a§$ ]]; printf %s § > out",
  "# it's §\nprintf %s § > out # \"§",
  'export X=§; printf %s "$X" > out',
  'f() { local x="§"; shift; printf %s "$x" > out; }; f other',
  'for x in §; do printf %s "$x" > out; done',
  'list=(§); printf %s "$list" > out',
  "[[ § == § ]] && case § in §) printf %s § > out;; esac",
  "sh -c 'printf %s \"$1\"' sh § > out",
];

const FRAGMENTS = [
  ...[
    "'",
    '"',
    "\\",
    " ",
    "\n",
    "\t",
    "\r",
    ";",
    "*",
    "~",
    "#",
    "!",
    "&",
    "|",
    ">x",
    ")",
    "}",
    "{a,b}",
    "-n",
    "é",
    "😀",
  ],
  ...["$(touch marker)", "`touch marker`", "a[$(touch marker)]", "$HOME", "\nEOF\n", "\u0001", "\u007f", "%s"],
];

test("a value arrives as it is, wherever it stands", async () => {
  const folder = tempFolder();
  const text = fc.array(fc.constantFrom(...FRAGMENTS), { maxLength: 8 }).map((parts) => parts.join(""));
  await inTask(async () => {
    for (const [index, script] of LITERAL_PLACES.entries()) {
      const property = fc.asyncProperty(text, async (value) => {
        await runWith(folder, script, value);
        const ending = /cat (> out )?<</.test(script) ? "\n" : "";
        expect(readFileSync(join(folder, "out"), "utf8"), script).toBe(value + ending);
      });
      await fc.assert(property, { seed: index, numRuns: 10, examples: [[FRAGMENTS.join("")], [""]] });
    }
  });
  expect(existsSync(join(folder, "marker"))).toBe(false);
});

describe("a place that evaluates its text is refused, and nothing runs", () => {
  test.each([
    "echo $((§))",
    'echo "$(( 1 + § ))"',
    "echo $[§]",
    "(( § ))",
    "for ((i = §; i < 1; i++)); do :; done",
    "[[ § -gt 1 ]]",
    "[[ -v § ]]",
    "[ -v § ]",
    "a[§]=1",
    "a=([§]=1)",
    `echo \\\${a[§]}`,
    `echo \\\${HOME:§}`,
    "let x=§",
    "declare -i x=§",
    "declare -a x=§",
    "declare §",
    "eval echo §",
    "command eval 'echo §'",
    "trap 'echo §' EXIT",
    "printf -v § x",
    "read § < /dev/null",
    "unset §",
    "echo >&§",
    'env sh -ec "echo §"',
    "echo \\`echo §\\`",
    "echo $§",
    "bash -eo pipefail -c 'echo §'",
    "sh <<EOF\necho §\nEOF",
    "cat <<'EOF'\n§\nEOF",
    "cat <<§\nx\n",
    "cat <<EOF\n$((§))\nEOF",
    "x=§; echo $((x + 1))",
    "echo $(( $(echo §) ))",
    'declare -i n; x=§; n="$x"',
    'x=§; [[ "$x" -eq 1 ]]',
  ])("%j", async (script) => {
    const folder = tempFolder();
    await expect(inTask(() => runWith(folder, `touch marker\n${script}`, "a[$(touch marker)]"))).rejects.toThrow(
      /^bash: the value after .* (cannot stand|looks like)/,
    );
    expect(existsSync(join(folder, "marker"))).toBe(false);
  });
});

test("whole numbers may stand in arithmetic and ranges", async () => {
  expect(await inTask(() => bash`[[ ${3} -gt ${"-2"} ]] && echo $((${20n} + 1)) {1..${3}}`)).toBe("21 1 2 3");
});

test("a value may stand in the body of a counting loop", async () => {
  expect(await inTask(() => bash`for ((i = 0; i < 2; i++)); do printf %s ${"a b"}; done`)).toBe("a ba b");
});

test("an array gives one argument per item", async () => {
  expect(await inTask(() => bash`printf '[%s]' ${["a b", "", 3, true]} ${[]} end`)).toBe("[a b][][3][true][end]");
  await expect(inTask(() => bash`echo "${["a"]}"`)).rejects.toThrow("an array inside quotes");
});

test("a value may be larger than a command line", async () => {
  expect(await inTask(() => bash`printf %s ${"é".repeat(150_000)} | wc -c`)).toBe("300000");
});

test.each([
  [undefined, "is undefined"],
  [null, "is null"],
  [Number.NaN, "is NaN"],
  [{ path: "a" }, "is an object"],
  [["a", undefined], "is undefined"],
  [new Date(0), "is a Date"],
  [Promise.resolve("a"), "is a promise"],
  ["a\0b", "holds a NUL"],
])("%o is refused", async (value, message) => {
  await expect(inTask(() => bash`ls data/${value}`)).rejects.toThrow(`the value after "ls data/" ${message}`);
});

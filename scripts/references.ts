// The parts of the docs that are generated from the code. A test checks that the files hold them.
import { readFileSync } from "node:fs";
import type { CommandUnknownOpts } from "@commander-js/extra-typings";
import { createProgram } from "../src/cli/program.js";
import { installed } from "../src/installation.js";
import { formatDuration } from "../src/model/duration.js";
import { aboutSetting, SETTING_NAMES, type SettingName, settingsSchema } from "../src/settings/schema.js";

const MARKER = "<!-- The rest is generated: npx tsx scripts/write-docs.ts -->";

const table = (header: string[], rows: string[][]): string =>
  [header, header.map(() => "---"), ...rows]
    .map((cells) => `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`)
    .join("\n");

function commandRows(command: CommandUnknownOpts, prefix: string): string[][] {
  const help = command.createHelp();
  const inner = help.visibleCommands(command).filter((one) => one.name() !== "help");
  if (inner.length > 0) return inner.flatMap((one) => commandRows(one, `${prefix}${one.name()} `));
  const operands = command.registeredArguments.map((one) => (one.required ? `<${one.name()}>` : `[${one.name()}]`));
  const options = help.visibleOptions(command).filter(({ long }) => long !== "--help");
  const flags = options.map(({ flags }) => `\`${flags.replace(", ", "/").replace(/ <.*/, "")}\``);
  return [[`\`${(prefix + operands.join(" ")).trim()}\``, command.description(), flags.join(" ")]];
}

function defaultOf(name: SettingName): string {
  const schema = settingsSchema.shape[name];
  const value = schema.safeParse(undefined).data;
  if (value === undefined || typeof value === "object") return "";
  const isDuration = schema.safeParse("1h").data === 3_600_000;
  return `\`${isDuration ? formatDuration(value as number) : value}\``;
}

function settingRows(): string[][] {
  return SETTING_NAMES.map((name) => {
    const { variable, description, code } = aboutSetting(name);
    return [`\`${name}\``, code ? "" : `\`${variable}\``, defaultOf(name), description];
  });
}

/** By path, what each page should hold. */
export function generatedPages(): Map<string, string> {
  const references = {
    "cli.md": table(["Command", "What it does", "Options"], commandRows(createProgram(), "")),
    "settings.md": table(["Setting", "Variable", "Default", "Meaning"], settingRows()),
  };
  return new Map(
    Object.entries(references).map(([name, reference]) => {
      const path = installed("docs", name);
      return [path, `${readFileSync(path, "utf8").split(MARKER)[0]}${MARKER}\n\n${reference}\n`];
    }),
  );
}

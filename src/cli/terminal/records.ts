// Prints a list of records as `-o` asks.
import { toJson } from "../../api/json.js";
import { didYouMean } from "../../model/suggest.js";
import { type Format, UsageError } from "../usage.js";
import { note, oneLine, paint } from "./text.js";

type Row = Record<string, unknown>;

export const pick = <Item extends object, Name extends keyof Item>(
  item: Item,
  names: readonly Name[],
): Pick<Item, Name> => Object.fromEntries(names.map((name) => [name, item[name]])) as Pick<Item, Name>;

/** For `--columns`. */
export function withColumns(rows: Row[], names: string[]): Row[] {
  const known = Object.keys(rows[0] ?? {});
  const unknown = rows.length > 0 && names.find((name) => !known.includes(name));
  if (!unknown) return rows.map((row) => pick(row, names));
  throw new UsageError(
    `There is no column "${unknown}".${didYouMean(unknown, known) || ` Choose from: ${known.join(", ")}.`}`,
  );
}

function cell(value: unknown): string {
  if (value === null || value === undefined) return "";
  if (Array.isArray(value) && value.every((item) => typeof item === "string")) return oneLine(value.join(","));
  return oneLine(typeof value === "object" ? toJson(value) : String(value));
}

async function aligned(lines: string[][], separator: string): Promise<{ texts: string[]; widths: number[] }> {
  const isAscii = lines.every((cells) => cells.every((text) => /^[ -~]*$/.test(text)));
  const widthOf = isAscii ? (text: string) => text.length : (await import("string-width")).default;
  const widths = (lines[0] ?? []).map((_, column) =>
    lines.reduce((most, cells) => Math.max(most, widthOf(cells[column] ?? "")), 0),
  );
  const padded = (text: string, column: number): string => text + " ".repeat((widths[column] ?? 0) - widthOf(text));
  return { texts: lines.map((cells) => cells.map(padded).join(separator).trimEnd()), widths };
}

async function tableOf(rows: Row[], format: "table" | "plain"): Promise<string[]> {
  const names = Object.keys(rows[0] ?? {});
  const lines = [names, ...rows.map((row) => names.map((name) => cell(row[name])))];
  const { texts, widths } = await aligned(lines, format === "table" ? " | " : "  ");
  if (format === "plain") return texts;
  const [header = "", ...body] = texts;
  const rule = widths.map((width) => "=".repeat(width)).join("=+=");
  if (rows.length > 1 || rule.length <= (process.stdout.columns ?? rule.length))
    return [paint("bold", header), rule, ...body];
  // One record that the terminal would wrap is easier to read downwards.
  return (
    await aligned(
      names.map((name) => [name, cell(rows[0]?.[name])]),
      " | ",
    )
  ).texts;
}

export async function printRecords(rows: Row[], format: Format): Promise<void> {
  if (format === "json") process.stdout.write(`${toJson(rows)}\n`);
  // Python reads YAML 1.1, in which an unquoted `no` or date is not text.
  else if (format === "yaml")
    process.stdout.write((await import("yaml")).stringify(JSON.parse(toJson(rows)), { version: "1.1" }));
  else if (rows.length === 0) note("No data found");
  else process.stdout.write(`${(await tableOf(rows, format)).join("\n")}\n`);
}

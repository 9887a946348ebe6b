import { readFileSync, statSync } from "node:fs";
import { parseEnv } from "node:util";
import { Refusal } from "../model/errors.js";

const ENV_FILE = ".env";

/** Adds the variables of the current folder's `.env` that are not set already. */
export function loadEnvFile(): void {
  // Python's virtual environments often have this name too.
  if (!statSync(ENV_FILE, { throwIfNoEntry: false })?.isFile()) return;
  const text = new TextDecoder().decode(readFileSync(ENV_FILE));
  if (/[\0\uFFFD]/.test(text)) throw new Refusal("invalid", `${ENV_FILE} is not UTF-8 text. Save it as UTF-8.`);
  // Node 20 takes any line without "=", even one of spaces, for the start of the next name.
  const tidied = text.replace(/\r\n?/g, "\n").replace(/^[ \t]+(?=$|#)/gm, "");
  for (const [name, value] of Object.entries(parseEnv(tidied))) {
    if (name.includes("\n"))
      throw new Refusal(
        "invalid",
        `${ENV_FILE}: a line above ${name.split("\n").at(-1)} is not of the form NAME=value.`,
      );
    process.env[name] ??= value;
  }
}

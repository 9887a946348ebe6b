import type { ImportError } from "../../model/errors.js";

export function importErrorText({ file, line, message, frames }: ImportError): string {
  const source = frames?.[0]?.source?.trim();
  return `${file}${line ? `:${line}` : ""}: ${message}${source ? `\n    ${source}` : ""}`;
}

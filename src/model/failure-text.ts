import type { Failure, StackFrame } from "./errors.js";

const MAX_OTHER_FRAMES = 5;

function frameText({ function: name, file, line, column, source }: StackFrame): string {
  const place = `${file}:${line}${column === undefined ? "" : `:${column}`}`;
  return `    at ${name ? `${name} (${place})` : place}${source ? `\n        ${source.trim()}` : ""}`;
}

/** An error as a log or terminal shows it. */
export function failureText({ name, message, frames = [], cause }: Failure): string {
  const shown = [...frames.filter(({ own }) => own), ...frames.filter(({ own }) => !own).slice(0, MAX_OTHER_FRAMES)];
  const lines = [`${name}: ${message}`, ...shown.map(frameText)];
  return (cause ? [...lines, `Caused by ${failureText(cause)}`] : lines).join("\n");
}

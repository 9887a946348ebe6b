import { stripVTControlCharacters, styleText } from "node:util";

type Style = Parameters<typeof styleText>[0];

const NAMED: Record<string, string> = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };
/** Control characters, and those that turn the direction of text round. */
const UNSAFE = /[\p{Cc}\u202A-\u202E\u2066-\u2069]/gu;

const spelledOut = (character: string): string =>
  NAMED[character] ?? `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;

/** Users' text on one line, with nothing in it that a terminal would obey. */
export const oneLine = (text: string): string => text.replace(UNSAFE, spelledOut);

/** The same, keeping its lines and tabs. */
export const harmless = (text: string): string =>
  text
    .replaceAll("\r\n", "\n")
    .replace(UNSAFE, (character) => ("\n\t".includes(character) ? character : spelledOut(character)));

/** A task's output, without its colours. */
export const logText = (text: string): string => harmless(stripVTControlCharacters(text));

/** In colour if the stream is a terminal that wants it. */
export const paint = (style: Style, text: string, stream: NodeJS.WriteStream = process.stdout): string =>
  styleText(style, text, { stream });

export const shorten = (text: string, length: number): string =>
  text.length > length ? `${text.slice(0, length - 1)}…` : text;

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`;

export const labelOf = ({ taskId, mapIndex }: { taskId: string; mapIndex: number }): string =>
  mapIndex < 0 ? taskId : `${taskId}[${mapIndex}]`;

/** A command's result. */
export function say(text: string): void {
  process.stdout.write(`${harmless(text)}\n`);
}

/** A value that a script may read, and so is changed only for a terminal. */
export function sayExactly(text: string): void {
  process.stdout.write(`${process.stdout.isTTY ? harmless(text) : text}\n`);
}

/** A line of a server's log. */
export const logLine = (text: string): void => say(`${new Date().toISOString()} ${text}`);

/** For the person, not for a script that reads the result. */
export function note(text: string): void {
  process.stderr.write(`${harmless(text)}\n`);
}

export function complain(text: string): void {
  process.stderr.write(`${paint("red", "error:", process.stderr)} ${harmless(text)}\n`);
}

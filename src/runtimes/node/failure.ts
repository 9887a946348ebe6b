import { inspect, types } from "node:util";
import type { Failure, StackFrame } from "../../model/errors.js";
import { framesOf } from "./frames.js";

const MAX_MESSAGE_LENGTH = 8000;
const MAX_LABEL_LENGTH = 300;
const MAX_FRAMES = 30;
const MAX_CAUSES = 5;
const MAX_LISTED_ERRORS = 10;

type Mask = (text: string) => string;
type ErrorLike = Partial<Record<"name" | "message" | "stack" | "cause" | "errors", unknown>>;

function isErrorLike(thrown: unknown): thrown is ErrorLike {
  return types.isNativeError(thrown) || typeof Object(thrown).message === "string";
}

/** Strings are not shortened here: a secret that is cut in two could no longer be masked. */
function textOf(value: unknown): string {
  return typeof value === "string" ? value : inspect(value, { depth: 3, maxStringLength: null, breakLength: Infinity });
}

function nameOf(error: ErrorLike): string {
  const name = typeof error.name === "string" ? error.name : "Error";
  return (name === "Error" && error instanceof Error && error.constructor.name) || name;
}

function messageOf(error: ErrorLike, members: unknown[]): string {
  const listed = members
    .slice(0, MAX_LISTED_ERRORS)
    .map((member) => `- ${isErrorLike(member) ? `${nameOf(member)}: ${textOf(member.message)}` : textOf(member)}`);
  if (members.length > listed.length) listed.push(`- and ${members.length - listed.length} more`);
  return [textOf(error.message), ...listed].filter(Boolean).join("\n");
}

function describe(thrown: unknown, mask: Mask, seen: unknown[]): Failure {
  const fit = (text: string, limit: number): string => {
    const masked = mask(text);
    return masked.length > limit ? `${masked.slice(0, limit)}... (${masked.length - limit} more characters)` : masked;
  };
  if (!isErrorLike(thrown)) return { name: "Error", message: fit(textOf(thrown), MAX_MESSAGE_LENGTH) };

  const members: unknown[] = thrown instanceof AggregateError ? [...thrown.errors] : [];
  const failure: Failure = {
    name: fit(nameOf(thrown), MAX_LABEL_LENGTH),
    message: fit(messageOf(thrown, members), MAX_MESSAGE_LENGTH),
  };
  // A message may quote another stack trace, whose lines are not this error's frames.
  const stack = typeof thrown.stack === "string" ? thrown.stack.replace(`: ${String(thrown.message)}\n`, "\n") : "";
  const frames = framesOf(stack).sort((one, other) => Number(other.own) - Number(one.own));
  const tidy = (frame: StackFrame): StackFrame => ({
    ...frame,
    function: frame.function && fit(frame.function, MAX_LABEL_LENGTH),
    source: frame.source && fit(frame.source, MAX_LABEL_LENGTH),
  });
  if (frames.length > 0) failure.frames = frames.slice(0, MAX_FRAMES).map(tidy);

  const cause = thrown.cause ?? members[0];
  const path = [...seen, thrown];
  if (cause !== undefined && !path.includes(cause) && seen.length < MAX_CAUSES) {
    failure.cause = describe(cause, mask, path);
  }
  return failure;
}

/** Any thrown thing, as data of a bounded size. `mask` is applied to each text before it is cut. Never throws. */
export function failureOf(error: unknown, mask: Mask = (text) => text): Failure {
  try {
    return describe(error, mask, []);
  } catch {
    return { name: "Error", message: "Something was thrown that cannot be read: looking at it throws too." };
  }
}

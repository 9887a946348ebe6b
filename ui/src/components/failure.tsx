import type { ReactNode } from "react";
import { Link } from "react-router";
import type { Failure } from "../lib/shapes.js";

type Frame = NonNullable<Failure["frames"]>[number];

function traceOf({ frames = [], cause }: Failure): string {
  const calls = frames.map((frame) => `at ${frame.function ?? "<anonymous>"} (${frame.file}:${frame.line})`);
  return [...calls, ...(cause ? [`Caused by ${cause.name}: ${cause.message}`, traceOf(cause)] : [])].join("\n");
}

function rootCause({ cause }: Failure): Failure | undefined {
  return cause && (rootCause(cause) ?? cause);
}

interface Props {
  error: Failure;
  /** Cut to a few lines, with no stack. */
  brief?: boolean;
  codePath?(frame: Frame): string;
}

/** The message, and the line of the user's own code that it came from. */
export function FailureView({ error, brief, codePath }: Props): ReactNode {
  const [own, cause, trace] = [error.frames?.find((frame) => frame.own), rootCause(error), traceOf(error)];
  const place = own && `${own.file}:${own.line}`;
  return (
    <div className="failure" data-brief={brief} tabIndex={brief ? undefined : 0}>
      <p className="message">
        {error.name && <strong>{error.name}: </strong>}
        {error.message}
        {cause && `\nCaused by ${cause.name}: ${cause.message}`}
      </p>
      {own && (
        <p className="source">
          {codePath ? <Link to={codePath(own)}>{place}</Link> : <span>{place}</span>}
          <code>{own.source?.trim()}</code>
        </p>
      )}
      {!brief && trace && (
        <details>
          <summary>Stack</summary>
          <pre>{trace}</pre>
        </details>
      )}
    </div>
  );
}

import * as z from "zod";
import type { ImportError } from "../../model/errors.js";
import { may } from "../../services/access/permissions.js";
import { readDags, readParsedFiles } from "../../store/views/dags.js";
import { integer, iso, maybeInteger, text, time } from "../fields.js";
import { groupBy } from "../lists.js";
import type { Call } from "../route.js";
import { Frames } from "./failure.js";
import { BUNDLE_NAME } from "./version.js";

export const ImportErrorShape = z
  .object({
    import_error_id: integer,
    timestamp: time,
    filename: text,
    bundle_name: text,
    stack_trace: text,
    message: text,
    file: text.describe("Where the fault is, which may be a module that the DAG file imports."),
    line: maybeInteger,
    frames: Frames,
  })
  .meta({ id: "ImportError" });

function traceOf({ file, line, message, frames = [] }: ImportError): string {
  const calls = frames.map((frame) => `    at ${frame.function ?? "<anonymous>"} (${frame.file}:${frame.line})`);
  return [`${file}${line ? `:${line}` : ""}: ${message}`, ...calls].join("\n");
}

/** With grants, only of the files that have DAGs, all of which may be read. */
export async function readImportErrors({
  platform: { database },
  principal,
}: Call): Promise<z.output<typeof ImportErrorShape>[]> {
  const dagsIn = principal.grants && groupBy(await readDags(database), (dag) => dag.version.summary.file);
  const isReadable = (file: string): boolean =>
    !dagsIn || Boolean(dagsIn.get(file)?.every(({ id }) => may(principal, "read", id)));
  return (await readParsedFiles(database)).flatMap(({ id, file, error, parsedAt }) => {
    if (!error || !isReadable(file)) return [];
    return {
      import_error_id: id,
      timestamp: iso(parsedAt),
      filename: file,
      bundle_name: BUNDLE_NAME,
      stack_trace: traceOf(error),
      message: error.message,
      file: error.file,
      line: error.line ?? null,
      frames: error.frames ?? [],
    };
  });
}

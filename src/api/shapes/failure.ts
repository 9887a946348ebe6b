import * as z from "zod";
import type { Failure } from "../../model/errors.js";
import { flag, integer, text } from "../fields.js";

export const Frames = z.array(
  z.object({
    function: text.optional(),
    file: text,
    line: integer,
    column: integer.optional(),
    own: flag.describe("Whether this is the user's code."),
    source: text.optional(),
  }),
);

const FailureShape: z.ZodType<Failure, Failure> = z
  .object({ name: text, message: text, frames: Frames.optional(), cause: z.lazy(() => FailureShape).optional() })
  .meta({ id: "Failure" });

export const MaybeFailure = FailureShape.nullable();

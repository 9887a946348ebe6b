import type { Outcome } from "../../../model/jobs.js";
import { UnstorableValue } from "../../../values/codec.js";
import type { Masker } from "../../../values/masking.js";
import { failureOf } from "../failure.js";

// Only the context throws these, so shared code with its own copy of the package needs no copy of the classes.

export class Skip extends Error {
  override name = "TaskSkipped";
}

/** A failure that is not retried. */
export class FinalFailure extends Error {
  override name = "TaskFailed";
}

export function outcomeOfError(error: unknown, masker: Masker | undefined): Outcome {
  if (error instanceof Skip) return { kind: "skip", reason: error.message };
  const retry = !(error instanceof FinalFailure || error instanceof UnstorableValue);
  const failure = failureOf(error, (text) => masker?.mask(text) ?? text);
  // A refusal names its own cause, which the way through Millrace's code would only bury.
  if (!retry) failure.frames &&= failure.frames.filter(({ own }) => own);
  return { kind: "failure", error: failure, retry };
}

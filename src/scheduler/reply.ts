import { Refusal, type RefusalKind } from "../model/errors.js";

/** The answer to a command, in a form that can be stored. */
export type Reply = { result: unknown } | { refusal: RefusalKind; message: string };

export function resultOf(reply: Reply): unknown {
  if ("refusal" in reply) throw new Refusal(reply.refusal, reply.message);
  return reply.result;
}

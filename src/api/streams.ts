import { setTimeout } from "node:timers/promises";
import type { Call } from "./route.js";

/**
 * Streams what `produce` yields, asking for more only as the client takes it.
 * Its `pause` waits, and answers false once the client has gone.
 */
export function streamed(
  { http }: Pick<Call, "http">,
  headers: Record<string, string>,
  produce: (pause: (ms: number) => Promise<boolean>) => AsyncGenerator<string>,
): Response {
  const gone = new AbortController();
  const signal = AbortSignal.any([gone.signal, http.req.raw.signal]);
  const pieces = produce((ms) => setTimeout(ms, true, { signal }).catch(() => false));
  const body = new ReadableStream<Uint8Array>({
    async pull(controller) {
      const { done, value } = await pieces.next();
      if (gone.signal.aborted) return;
      if (done) controller.close();
      else controller.enqueue(Buffer.from(value));
    },
    async cancel() {
      gone.abort();
      await pieces.return(undefined);
    },
  });
  // nginx would otherwise hold the pieces back.
  return http.body(body, 200, { ...headers, "x-accel-buffering": "no" });
}

import { setTimeout as sleep } from "node:timers/promises";

export interface Exchange {
  method: string;
  url: URL;
  headers: Headers;
  body?: string | Uint8Array | URLSearchParams | FormData | Blob;
  /** The longest silence: before the answer begins, and between the pieces of its body. */
  timeoutMs: number;
  /** Further tries after a passing fault. */
  retries: number;
  /** Whether sending it twice does no harm. If not, it is repeated only when the server says that it did nothing. */
  repeatable: boolean;
  signal?: AbortSignal;
  onRetry?(reason: string, delayMs: number): void;
}

/** No answer came, or it broke off. */
export class Unreachable extends Error {}

const FIRST_DELAY_MS = 250;
const MAX_DELAY_MS = 30_000;
const MAX_RETRY_AFTER_MS = 5 * 60_000;
const MAX_STATUS = 599;
const PASSING_STATUSES = new Set([408, 429, 500, 502, 503, 504]);

/** One request, tried again after passing faults and as Retry-After asks. Redirects are left to the caller. */
export async function fetchPatiently(exchange: Exchange): Promise<Response> {
  const { retries, repeatable, signal, onRetry } = exchange;
  for (let tries = 0; ; tries++) {
    let reason: string;
    let delayMs = Math.min(FIRST_DELAY_MS * 2 ** tries, MAX_DELAY_MS);
    try {
      const response = await fetchOnce(exchange);
      const { status } = response;
      const askedMs = retryAfterMs(response);
      const declined = status === 429 || (status === 503 && askedMs !== undefined);
      const isPassing = declined || (repeatable && PASSING_STATUSES.has(status));
      if (!isPassing || tries >= retries || (askedMs ?? 0) > MAX_RETRY_AFTER_MS) return response;
      await response.body?.cancel();
      reason = `status ${status}`;
      delayMs = askedMs ?? delayMs;
    } catch (error) {
      if (!(error instanceof Unreachable) || !repeatable || tries >= retries) throw error;
      reason = error.message;
    }
    onRetry?.(reason, delayMs);
    await sleep(delayMs, undefined, { signal });
  }
}

function retryAfterMs({ headers }: Response): number | undefined {
  const text = headers.get("retry-after") ?? "";
  const delayMs = /^\d+(\.\d+)?$/.test(text) ? Number(text) * 1000 : Date.parse(text) - Date.now();
  return Number.isNaN(delayMs) ? undefined : Math.max(delayMs, 0);
}

async function fetchOnce({ method, url, headers, body, timeoutMs, signal }: Exchange): Promise<Response> {
  const silence = new AbortController();
  const stop = signal ? AbortSignal.any([signal, silence.signal]) : silence.signal;
  const watch = async <T>(step: Promise<T>): Promise<T> => {
    const timer = setTimeout(() => silence.abort(new Error(`timed out after ${timeoutMs / 1000} s`)), timeoutMs);
    try {
      return await step;
    } catch (error) {
      signal?.throwIfAborted();
      const { message, code } = (stop.reason ?? (error as Error).cause ?? error) as NodeJS.ErrnoException;
      throw new Unreachable(`No answer from ${url.origin}: ${message || code}`);
    } finally {
      clearTimeout(timer);
    }
  };
  const response = await watch(fetch(url, { method, headers, body, redirect: "manual", signal: stop } as RequestInit));
  const reader = response.body?.getReader();
  if (!reader) return response;
  const watched = new ReadableStream(
    {
      async pull(controller) {
        const { done, value } = await watch(reader.read());
        if (done) controller.close();
        else controller.enqueue(value);
      },
      cancel: (reason) => reader.cancel(reason).catch(() => {}),
    },
    // Nothing is read ahead, so no timer runs for a body that nobody reads.
    { highWaterMark: 0 },
  );
  // The constructor refuses some of what servers send, such as the status 999 or a reason that is not in English.
  const { status, statusText } = response;
  const copy = new Response(watched, { status: Math.min(status, MAX_STATUS), headers: response.headers });
  return Object.defineProperties(copy, {
    url: { value: url.href },
    status: { value: status },
    statusText: { value: statusText },
  });
}

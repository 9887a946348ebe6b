import { setTimeout as sleep } from "node:timers/promises";
import { DataError, type Series } from "../prices/bars.js";

const TIMEOUT_MS = 30_000;
const MAX_WAIT_SECONDS = 300;

export interface Download {
  baseUrl: string;
  symbol: string;
  /** The first date wanted; without it, the whole history. */
  since?: string;
  now: number;
  signal: AbortSignal;
}
/** Resolves to finished bars only. A `DataError` is final; any other error is worth a retry. */
export type LiveSource = (download: Download) => Promise<Series>;

/** Waiting here holds the pool's slot, which also keeps other symbols from pressing on. */
async function honourRetryAfter(response: Response, host: string, signal: AbortSignal): Promise<void> {
  const header = response.headers.get("retry-after") ?? "";
  const seconds = /^\d+$/.test(header) ? Number(header) : (Date.parse(header) - Date.now()) / 1000;
  if (seconds > MAX_WAIT_SECONDS) {
    throw new DataError(`${host} refuses requests for the next ${Math.ceil(seconds)} seconds. Run again after that.`);
  }
  if (seconds > 0) await sleep(seconds * 1000, undefined, { signal });
}

/** `refusal` finds the service's own explanation in an error reply. */
export async function getJson(url: URL, signal: AbortSignal, refusal: (body: unknown) => unknown): Promise<unknown> {
  const response = await fetch(url, {
    headers: { "user-agent": "Mozilla/5.0 (compatible; market-forecast)", accept: "application/json" },
    signal: AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]),
  }).catch((error: Error) => {
    throw new Error(`${url.host} did not answer: ${((error.cause ?? error) as Error).message}`, { cause: error });
  });
  const body: unknown = await response.json().catch(() => undefined);
  if (response.ok && body !== undefined) return body;

  const detail = refusal(body) ?? (response.ok ? "a page that is not JSON" : response.statusText);
  const message = `${url.host} answered ${response.status}: ${detail}`;
  const isTemporary = response.ok || response.status >= 500 || [408, 418, 429].includes(response.status);
  if (!isTemporary) throw new DataError(message);
  await honourRetryAfter(response, url.host, signal);
  throw new Error(message);
}

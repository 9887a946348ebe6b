// A worker's only way to the installation. Whatever fails for a passing reason is tried again, on the next server.
import { Refusal } from "../model/errors.js";
import { pause } from "../timing.js";

const RETRY_MS = 250;
const FIRST_TIMEOUT_MS = 5000;
const MAX_TIMEOUT_MS = 120_000;

export interface ApiRequest {
  path: string;
  ticket?: string;
  body?: unknown;
  /** Ends the trying. */
  signal?: AbortSignal;
  /** By default it is short, and grows with each try. */
  timeoutMs?: number;
}

export type Reader<T> = (response: Response, sentAt: number) => Promise<T>;

export class WorkerApi {
  private turn = 0;

  constructor(
    private readonly urls: string[],
    private readonly worker: string,
    private readonly warn: (message: string) => void,
  ) {}

  /** Rejects with a `Refusal` if the server has said no. Any other error may pass. */
  async tryOnce<T>({ path, ticket = "", body, signal, timeoutMs }: ApiRequest, read: Reader<T>): Promise<T> {
    const { turn } = this;
    const url = this.urls[turn % this.urls.length];
    const limit = new AbortController();
    const abort = (): void => limit.abort(new Error("no answer in time"));
    const timer = setTimeout(abort, timeoutMs ?? FIRST_TIMEOUT_MS);
    signal?.addEventListener("abort", abort);
    try {
      const sentAt = performance.now();
      const response = await fetch(`${url}/api/worker/${path}`, {
        method: "POST",
        headers: { authorization: `Bearer ${ticket}`, "millrace-worker": encodeURIComponent(this.worker) },
        body: body instanceof Blob || body instanceof Uint8Array ? (body as Blob) : JSON.stringify(body ?? null),
        signal: limit.signal,
        // Else fetch keeps a copy of the body, in case it has to send it on.
        redirect: "error",
      });
      if (response.ok) return await read(response, sentAt);
      const text = await response.text();
      const detail = response.headers.get("content-type")?.includes("json") ? JSON.parse(text).detail : undefined;
      const passing = response.status >= 500 || response.status === 408 || response.status === 429;
      const message = typeof detail === "string" ? detail : `${url} answers ${response.status} ${response.statusText}`;
      throw passing ? new Error(message) : new Refusal("conflict", message);
    } catch (error) {
      if (error instanceof Refusal || signal?.aborted) throw error;
      const { message, code } = Object((error as Error).cause ?? error);
      this.warn(`The API server at ${url} does not serve: ${message || code}`);
      if (turn === this.turn) this.turn++;
      throw error;
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener("abort", abort);
    }
  }

  async send<T>(request: ApiRequest, read: Reader<T>): Promise<T> {
    for (let tries = 1; ; tries++) {
      request.signal?.throwIfAborted();
      const timeoutMs = request.timeoutMs ?? Math.min(tries * FIRST_TIMEOUT_MS, MAX_TIMEOUT_MS);
      try {
        return await this.tryOnce({ ...request, timeoutMs }, read);
      } catch (error) {
        if (error instanceof Refusal) throw error;
        if (tries % this.urls.length === 0) await pause(RETRY_MS, request.signal);
      }
    }
  }

  call<T>(request: ApiRequest): Promise<T> {
    return this.send(request, (response) => response.json() as Promise<T>);
  }
}

const MAX_BATCH = { items: 256, weight: 16 * 2 ** 20 };

/** Sends at once when idle. What comes while a batch is on its way shares the next, and its answer. */
export function batched<Item, Answer>(
  send: (items: [Item, ...Item[]]) => Promise<Answer>,
  weigh: (item: Item) => number = () => 0,
): (item: Item) => Promise<Answer> {
  const waiting: { item: Item; resolve(answer: Promise<Answer>): void }[] = [];
  let sending = false;
  async function sendAll(): Promise<void> {
    sending = true;
    await new Promise(setImmediate);
    while (waiting.length > 0) {
      let weight = 0;
      const beyond = waiting.findIndex(({ item }, index) => {
        weight += weigh(item);
        return index > 0 && (index >= MAX_BATCH.items || weight > MAX_BATCH.weight);
      });
      const batch = waiting.splice(0, beyond < 0 ? waiting.length : beyond);
      const answer = send(batch.map(({ item }) => item) as [Item, ...Item[]]);
      for (const { resolve } of batch) resolve(answer);
      await answer.catch(() => {});
    }
    sending = false;
  }
  return (item) =>
    new Promise((resolve) => {
      waiting.push({ item, resolve });
      if (!sending) void sendAll();
    });
}

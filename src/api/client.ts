// The typed client that the UI, the command line and the tests share. At run time it needs nothing of the server.
import type { z } from "zod";
import type { Problem } from "./errors.js";
import type { Group } from "./groups.js";
import { toJson } from "./json.js";
import type { Params } from "./route.js";

type Routes = { [R in Awaited<ReturnType<Group["load"]>>["routes"][number] as R["id"]]: R };

/** Such as `"GET /api/v2/dags/{dag_id}"`. */
export type Operation = keyof Routes;

type Part<Name extends string, Value> =
  Record<never, never> extends Value
    ? { [_ in Name]?: Value }
    : undefined extends Value
      ? { [_ in Name]?: Value }
      : { [_ in Name]: Value };

export type QueryOf<Id extends Operation> = z.input<z.ZodObject<NonNullable<Routes[Id]["query"]>>>;
export type BodyOf<Id extends Operation> = z.input<NonNullable<Routes[Id]["body"]>>;
export type ResultOf<Id extends Operation> = z.output<NonNullable<Routes[Id]["response"]>>;
export type InputOf<Id extends Operation> = Part<"params", Params<Id>> &
  Part<"query", QueryOf<Id>> &
  Part<"body", BodyOf<Id>> & { signal?: AbortSignal; headers?: Record<string, string> };

type Arguments<Id extends Operation> =
  Record<never, never> extends InputOf<Id> ? [input?: InputOf<Id>] : [input: InputOf<Id>];

export interface Client {
  /** Rejects with an `ApiError` unless the request succeeds. */
  call<Id extends Operation>(id: Id, ...input: Arguments<Id>): Promise<ResultOf<Id>>;
  /** The same, for an answer that is streamed, is not JSON, or must be read with its numbers as they are written. */
  send<Id extends Operation>(id: Id, ...input: Arguments<Id>): Promise<Response>;
  /** For links, frames and `EventSource`. */
  url<Id extends Operation>(id: Id, ...input: Arguments<Id>): string;
}

export class ApiError extends Error {
  constructor(
    readonly status: number,
    readonly detail: string | Problem[],
  ) {
    const describe = ({ loc, msg }: Problem): string => `${loc.slice(1).join(".") || loc[0]}: ${msg}`;
    super(typeof detail === "string" ? detail : detail.map(describe).join("\n"));
  }
}

interface Input {
  params?: object;
  query?: Search;
  body?: unknown;
  signal?: AbortSignal;
  headers?: Record<string, string>;
}

export type Search = Record<string, string | number | boolean | string[] | null | undefined>;

/** A list repeats its name, and what has no value is left out. */
export function withSearch(path: string, search: Search): string {
  const pairs = Object.entries(search).flatMap(([name, value]) =>
    [value ?? []].flat().map((item): [string, string] => [name, String(item)]),
  );
  return pairs.length > 0 ? `${path}?${new URLSearchParams(pairs)}` : path;
}

export function createClient(options: {
  /** With the sub-path, if there is one. */
  baseUrl: string;
  /** Without it, a browser sends its session cookie. */
  token?: string;
  fetch?: (url: string, init: RequestInit) => Response | Promise<Response>;
}): Client {
  const { baseUrl, token, fetch: transport = (address, init) => fetch(address, init) } = options;

  function url(id: string, { params = {}, query = {} }: Input = {}): string {
    const path = id.replace(/^\w+ /, "").replace(/\{(\w+)\}/g, (_, name) => encodeURIComponent(Object(params)[name]));
    return withSearch(`${baseUrl.replace(/\/$/, "")}${path}`, query);
  }

  async function send(id: string, input: Input = {}): Promise<Response> {
    const body = input.body === undefined ? undefined : toJson(input.body);
    const headers = {
      ...(body && { "content-type": "application/json" }),
      ...(token && { authorization: `Bearer ${token}` }),
      ...input.headers,
    };
    const response = await transport(url(id, input), { method: id.split(" ")[0], headers, body, signal: input.signal });
    if (response.ok) return response;
    // A proxy's own error page is not JSON.
    const { detail } = Object(await response.json().catch(() => undefined));
    throw new ApiError(
      response.status,
      detail ?? `The server answered ${response.status} ${response.statusText}`.trim(),
    );
  }

  async function call(id: string, input?: Input): Promise<unknown> {
    const response = await send(id, input);
    return response.status === 204 ? undefined : response.json();
  }

  return { call, send, url } as Client;
}

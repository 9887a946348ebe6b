import { createHash } from "node:crypto";
import { AwsV4Signer } from "aws4fetch";
import { XMLParser } from "fast-xml-parser";
import { fetchPatiently } from "../net/fetch-patiently.js";
import { percentEncode } from "../net/percent-encode.js";

export interface S3Options {
  bucket: string;
  /** Of an S3-compatible service, which is addressed by path. Default: AWS. */
  endpoint?: string;
  /** Default: us-east-1. If the service names another, that one is used. */
  region?: string;
  /** Without them, requests are unsigned. */
  credentials?: { accessKeyId: string; secretAccessKey: string; sessionToken?: string };
  /** Put the bucket in the endpoint's host name, not in the path. */
  virtualHosted?: boolean;
  signal?: AbortSignal;
}

interface Call {
  method: string;
  key?: string;
  query?: Record<string, string>;
  headers?: Record<string, string>;
  body?: Uint8Array;
  /** It cleans up, so it is sent after a cancellation too. */
  unstoppable?: boolean;
}

export class S3Error extends Error {
  constructor(
    message: string,
    readonly status: number,
    /** S3's own name for it, such as NoSuchKey. */
    readonly code?: string,
  ) {
    super(message);
  }
}

const TIMEOUT_MS = 120_000;
const RETRIES = 4;
const xml = new XMLParser({
  parseTagValue: false,
  trimValues: false,
  htmlEntities: true,
  isArray: (name) => name === "Contents",
});

/** Signed requests to one bucket. */
export class Transport {
  #region: string;
  readonly #signingKeys = new Map<string, ArrayBuffer>();

  constructor(readonly options: S3Options) {
    if (!/^\w[\w.-]*$/.test(options.bucket)) throw new Error(`"${options.bucket}" is not the name of a bucket`);
    this.#region = options.region ?? "us-east-1";
  }

  /** Throws unless the answer is a success. */
  async send(call: Call): Promise<Response> {
    let response = await this.#sendSigned(call);
    const region = response.headers.get("x-amz-bucket-region");
    if (!response.ok && region && region !== this.#region && /^[a-z0-9-]+$/.test(region)) {
      await response.body?.cancel();
      this.#region = region;
      response = await this.#sendSigned(call);
    }
    if (response.ok) return response;
    throw this.#failure(call, response, await response.text());
  }

  /** The content of the answer's root element. S3 may report an error there, under status 200. */
  async read<T>(call: Call, root: string): Promise<T> {
    const response = await this.send(call);
    const text = await response.text();
    const content = xml.parse(text)[root];
    if (!content) throw this.#failure(call, response, text);
    return content;
  }

  async #sendSigned(call: Call): Promise<Response> {
    const { method, body, unstoppable } = call;
    const { credentials, signal } = this.options;
    const url = this.#urlOf(call);
    let headers = new Headers(call.headers);
    if (credentials) {
      // With the hash signed, the service refuses a body that was damaged on its way.
      const hash = createHash("sha256").update(body ?? "");
      headers.set("x-amz-content-sha256", hash.digest("hex"));
      const scope = { service: "s3", region: this.#region, cache: this.#signingKeys };
      ({ headers } = await new AwsV4Signer({ ...credentials, ...scope, method, url: url.href, headers }).sign());
    }
    return fetchPatiently({
      method,
      url,
      headers,
      body,
      timeoutMs: TIMEOUT_MS,
      retries: RETRIES,
      repeatable: true,
      signal: unstoppable ? AbortSignal.timeout(5000) : signal,
    });
  }

  #urlOf({ key, query = {} }: Call): URL {
    const { bucket, endpoint, virtualHosted = !endpoint && /^[a-z0-9-]+$/.test(bucket) } = this.options;
    const segments = key?.split("/") ?? [""];
    // An empty key would address the bucket, and a URL drops dot segments, which would address another object.
    if (key === "" || segments.some((segment) => segment === "." || segment === "..")) {
      throw new Error(`s3://${bucket}/${key}: a key cannot be empty, or have "." or ".." between its slashes`);
    }
    const domain = this.#region.startsWith("cn-") ? "amazonaws.com.cn" : "amazonaws.com";
    const url = new URL(endpoint ?? `https://s3.${this.#region}.${domain}`);
    if (virtualHosted) url.hostname = `${bucket}.${url.hostname}`;
    const path = virtualHosted ? segments : key === undefined ? [bucket] : [bucket, ...segments];
    url.pathname = `${url.pathname.replace(/\/$/, "")}/${path.map(percentEncode).join("/")}`;
    url.search = Object.entries(query)
      .map(([name, value]) => `${name}=${percentEncode(value)}`)
      .join("&");
    return url;
  }

  #failure({ method, key = "" }: Call, { status, statusText }: Response, text: string): S3Error {
    const { Code: code, Message: message } = (text.includes("<Error") && xml.parse(text).Error) || {};
    const reason = code ? `${code}: ${message}` : `the answer was ${status} ${statusText}`;
    return new S3Error(`${method} s3://${this.options.bucket}/${key} failed: ${reason}`, status, code);
  }
}

import { S3Error, type S3Options, Transport } from "./transport.js";
import { type Content, upload } from "./upload.js";

export interface ObjectInfo {
  key: string;
  bytes: number;
  modified: Date;
}

interface Page {
  Contents?: { Key: string; Size: string; LastModified: string }[];
  EncodingType?: string;
  IsTruncated: string;
  NextContinuationToken?: string;
}

/** One bucket of S3 or a compatible service. Failures that it reports are `S3Error`s. */
export class S3Bucket {
  readonly #transport: Transport;

  constructor(options: S3Options) {
    this.#transport = new Transport(options);
  }

  /** The object, or its bytes from `start` up to but without `end`. The body streams. */
  get(key: string, range?: { start: number; end?: number }): Promise<Response> {
    return this.#transport.send({
      method: "GET",
      key,
      headers: range && { range: `bytes=${range.start}-${range.end === undefined ? "" : range.end - 1}` },
      // Else fetch would unpack an object that is stored with a Content-Encoding. Only signed requests may ask this.
      query: this.#transport.options.credentials && { "response-content-encoding": "identity" },
    });
  }

  /** Undefined if there is no such object. */
  async head(key: string): Promise<ObjectInfo | undefined> {
    try {
      const { headers } = await this.#transport.send({ method: "HEAD", key });
      return {
        key,
        bytes: Number(headers.get("content-length")),
        modified: new Date(headers.get("last-modified") ?? 0),
      };
    } catch (error) {
      if (error instanceof S3Error && error.status === 404) return undefined;
      throw error;
    }
  }

  /** Content of any size, in flat memory. Resolves to its size. */
  put(key: string, content: Content, contentType = "application/octet-stream"): Promise<number> {
    return upload(this.#transport, key, content, { "content-type": contentType });
  }

  /** It is no error if the object is not there. */
  async delete(key: string): Promise<void> {
    await this.#transport.send({ method: "DELETE", key });
  }

  /** Every object whose key starts with `prefix`, in key order, a page at a time. */
  async *list(prefix: string, pageSize = 1000): AsyncGenerator<ObjectInfo> {
    // XML cannot carry every character that a key can, so keys are asked for URL-encoded.
    const query: Record<string, string> = {
      "list-type": "2",
      "encoding-type": "url",
      "max-keys": `${pageSize}`,
      prefix,
    };
    for (;;) {
      const page = await this.#transport.read<Page>({ method: "GET", query }, "ListBucketResult");
      for (const { Key, Size, LastModified } of page.Contents ?? []) {
        const key = page.EncodingType === "url" ? decodeURIComponent(Key.replaceAll("+", " ")) : Key;
        yield { key, bytes: Number(Size), modified: new Date(LastModified) };
      }
      if (page.IsTruncated !== "true") return;
      if (!page.NextContinuationToken) throw new Error("The service cut the list short, and gave no way to go on");
      query["continuation-token"] = page.NextContinuationToken;
    }
  }
}

import { XMLBuilder } from "fast-xml-parser";
import type { Transport } from "./transport.js";

export type Content = string | Uint8Array | AsyncIterable<string | Uint8Array>;

const FIRST_PART_BYTES = 8 * 1024 * 1024;
/** S3 takes 10,000 parts. Doubling their size at this pace reaches 8 TB without knowing the length. */
const PARTS_PER_SIZE = 1000;
const PARTS_IN_FLIGHT = 3;

/** Resolves to the size. The object appears whole or not at all. */
export async function upload(
  transport: Transport,
  key: string,
  content: Content,
  headers: Record<string, string>,
): Promise<number> {
  const parts = partsOf(content);
  try {
    const first = (await parts.next()).value as Buffer;
    if (first.length >= FIRST_PART_BYTES) return await uploadParts(transport, key, headers, first, parts);
    await transport.send({ method: "PUT", key, headers, body: first }).then((response) => response.text());
    return first.length;
  } finally {
    await parts.return(undefined);
  }
}

async function uploadParts(
  transport: Transport,
  key: string,
  headers: Record<string, string>,
  first: Buffer,
  rest: AsyncGenerator<Buffer>,
): Promise<number> {
  const { UploadId: uploadId } = await transport.read<{ UploadId: string }>(
    { method: "POST", key, headers, query: { uploads: "" } },
    "InitiateMultipartUploadResult",
  );
  const sent: Promise<{ PartNumber: number; ETag: string | null }>[] = [];
  let bytes = 0;
  const sendPart = (body: Buffer): void => {
    const number = sent.length + 1;
    bytes += body.length;
    const part = transport
      .send({ method: "PUT", key, body, query: { partNumber: String(number), uploadId } })
      .then(async (response) => {
        await response.text();
        return { PartNumber: number, ETag: response.headers.get("etag") };
      });
    // Its failure is met when its turn comes to be awaited.
    part.catch(() => {});
    sent.push(part);
  };
  try {
    sendPart(first);
    for await (const body of rest) {
      await sent.at(-PARTS_IN_FLIGHT);
      sendPart(body);
    }
    const body = Buffer.from(new XMLBuilder().build({ CompleteMultipartUpload: { Part: await Promise.all(sent) } }));
    await transport.read({ method: "POST", key, body, query: { uploadId } }, "CompleteMultipartUploadResult");
    return bytes;
  } catch (error) {
    // Parts that are left behind are invisible, and charged for.
    await Promise.allSettled(sent);
    await transport.send({ method: "DELETE", key, query: { uploadId }, unstoppable: true }).catch(() => {});
    throw error;
  }
}

/** At least one part, and each but the last of the full size. */
async function* partsOf(content: Content): AsyncGenerator<Buffer> {
  let count = 0;
  let pending: Uint8Array[] = [];
  let missing = FIRST_PART_BYTES;
  for await (const chunk of typeof content === "string" || content instanceof Uint8Array ? [content] : content) {
    let bytes = typeof chunk === "string" ? Buffer.from(chunk) : chunk;
    while (bytes.length >= missing) {
      yield Buffer.concat([...pending, bytes.subarray(0, missing)]);
      bytes = bytes.subarray(missing);
      pending = [];
      missing = FIRST_PART_BYTES * 2 ** Math.floor(++count / PARTS_PER_SIZE);
    }
    pending.push(bytes);
    missing -= bytes.length;
  }
  const last = Buffer.concat(pending);
  if (last.length > 0 || count === 0) yield last;
}

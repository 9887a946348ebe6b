import { createHash, randomBytes } from "node:crypto";
import { gzipSync } from "node:zlib";
import { afterAll, beforeAll, expect, test } from "vitest";
import { S3Bucket } from "../../src/s3/client.js";
import { httpServer } from "../support/http.js";
import { describeWith } from "../support/programs.js";
import { startS3 } from "../support/s3.js";

const MEGABYTE = 1024 * 1024;
const digest = (bytes) => createHash("sha256").update(Buffer.from(bytes)).digest("hex");

async function keysOf(objects) {
  const keys = [];
  for await (const { key } of objects) keys.push(key);
  return keys;
}

describeWith(["moto_server"], "on moto", (program) => {
  let moto: Awaited<ReturnType<typeof startS3>>;
  let bucket: S3Bucket;
  beforeAll(async () => {
    moto = await startS3(program);
    bucket = new S3Bucket({ ...moto, bucket: "lake" });
  });
  afterAll(() => moto.stop());

  test("puts, describes, reads a range of and deletes an object", async () => {
    expect(await bucket.put("a/b.txt", "héllo world", "text/plain")).toBe(12);
    expect(await bucket.head("a/b.txt")).toMatchObject({ bytes: 12 });
    expect(await (await bucket.get("a/b.txt", { start: 7, end: 10 })).text()).toBe("wor");
    await bucket.delete("a/b.txt");
    expect(await bucket.head("a/b.txt")).toBeUndefined();
    await expect(bucket.get("a/b.txt")).rejects.toMatchObject({ code: "NoSuchKey", status: 404 });
  });

  test("stores an empty object", async () => {
    await bucket.put("_SUCCESS", "");
    expect(await bucket.head("_SUCCESS")).toMatchObject({ bytes: 0 });
  });

  test("keeps odd keys as they are, over several pages", async () => {
    const keys = ["k007", "k1e3", "k a+b", "k&<x>", "kå=1", "k(it's)*", "k50%", "k?#"].sort();
    for (const key of keys) await bucket.put(key, key);
    expect(await keysOf(bucket.list("k", 3))).toEqual(keys);
    for (const key of keys) expect(await (await bucket.get(key)).text()).toBe(key);
  });

  test("sends a large stream in parts", async () => {
    const chunks = Array.from({ length: 6 }, () => randomBytes(3 * MEGABYTE + 1));
    await bucket.put("large", ReadableStream.from(chunks));
    const response = await bucket.get("large");
    expect(response.headers.get("etag")).toMatch(/-3"$/);
    expect(digest(await response.arrayBuffer())).toBe(digest(Buffer.concat(chunks)));
  });

  test("a stream that breaks leaves the old object and no parts", async () => {
    await bucket.put("kept", "old");
    async function* broken() {
      yield Buffer.alloc(9 * MEGABYTE);
      throw new Error("the source broke");
    }
    await expect(bucket.put("kept", broken())).rejects.toThrow("the source broke");
    expect(await (await bucket.get("kept")).text()).toBe("old");
    const uploads = await (await moto.request("lake?uploads=")).text();
    expect(uploads).toContain("ListMultipartUploadsResult");
    expect(uploads).not.toContain("kept");
  });

  test("gives the stored bytes of an object that has a Content-Encoding", async () => {
    const body = gzipSync("packed");
    await moto.request("lake/x.gz", { method: "PUT", body, headers: { "content-encoding": "gzip" } });
    expect(digest(await (await bucket.get("x.gz")).arrayBuffer())).toBe(digest(body));
  });

  test("names a wrong secret key and a missing bucket", async () => {
    const credentials = { ...moto.credentials, secretAccessKey: "wrong" };
    await expect(new S3Bucket({ ...moto, credentials, bucket: "lake" }).put("a", "b")).rejects.toThrow(
      "PUT s3://lake/a failed: SignatureDoesNotMatch",
    );
    await expect(new S3Bucket({ ...moto, bucket: "pond" }).put("a", "b")).rejects.toThrow("NoSuchBucket");
  });

  test.each(["", "../other/key", "a/./b"])("refuses the key %j, which would address something else", async (key) => {
    await expect(bucket.delete(key)).rejects.toThrow("a key cannot be empty");
  });
});

async function scriptedBucket(answer) {
  const server = await httpServer(answer);
  const credentials = { accessKeyId: "id", secretAccessKey: "secret" };
  return { server, bucket: new S3Bucket({ bucket: "lake", endpoint: server.url, credentials }) };
}

test("signs again for the region that the service names, and retries a slow-down", async () => {
  const answers = [[400, { "x-amz-bucket-region": "eu-north-1" }], [503], [200]];
  const { server, bucket } = await scriptedBucket((_, response) => response.writeHead(...answers.shift()).end());
  await bucket.put("a", "b");
  expect(server.received.map(({ headers }) => headers.authorization.split("/")[2])).toEqual([
    "us-east-1",
    "eu-north-1",
    "eu-north-1",
  ]);
});

test("an error under status 200 fails the upload", async () => {
  const started = "<InitiateMultipartUploadResult><UploadId>1</UploadId></InitiateMultipartUploadResult>";
  const failed = "<Error><Code>InternalError</Code><Message>Try again</Message></Error>";
  const { server, bucket } = await scriptedBucket(({ url }, response) =>
    response.end(url.includes("uploads") ? started : url.includes("partNumber") ? "" : failed),
  );
  await expect(bucket.put("a", Buffer.alloc(8 * MEGABYTE))).rejects.toThrow("InternalError: Try again");
  expect(server.received.at(-1).method).toBe("DELETE");
});

test("reads a full page as AWS writes it", async () => {
  const item = (index) =>
    `<Contents><Key>a+b%2B${index}</Key><ETag>&quot;1&quot;</ETag><Size>1</Size><LastModified>2026-01-01T00:00:00.000Z</LastModified></Contents>`;
  const items = Array.from({ length: 1000 }, (_, index) => item(index)).join("");
  const { bucket } = await scriptedBucket((_, response) =>
    response.end(
      `<?xml version="1.0"?><ListBucketResult><EncodingType>url</EncodingType><IsTruncated>false</IsTruncated>${items}</ListBucketResult>`,
    ),
  );
  const keys = await keysOf(bucket.list(""));
  expect([keys.length, keys.at(-1)]).toEqual([1000, "a b+999"]);
});

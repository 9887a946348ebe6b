import { randomUUID } from "node:crypto";
import { open, unlink } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { deserialize, serialize } from "node:v8";
import type { Batch } from "./drivers/driver.js";

export interface Batches {
  /** Undefined at the end. */
  next(): Promise<Batch | undefined>;
  close(): Promise<unknown>;
}

/** Moves the rest of a result to a nameless file, to be read at leisure. An error is kept for its turn. */
export async function spool(source: Batches): Promise<Batches> {
  const path = join(tmpdir(), `millrace-${randomUUID()}`);
  const file = await open(path, "wx+", 0o600);
  await unlink(path);
  const sizes: number[] = [];
  let failure: unknown;
  try {
    for (let batch = await source.next(); batch; batch = await source.next()) {
      const bytes = serialize(batch);
      await file.appendFile(bytes);
      sizes.push(bytes.length);
    }
  } catch (error) {
    failure = error;
    await source.close();
  }
  let position = 0;
  return {
    async next() {
      const size = sizes.shift();
      if (size === undefined && failure) throw failure;
      if (size === undefined) return undefined;
      const { buffer } = await file.read(Buffer.alloc(size), 0, size, position);
      position += size;
      return deserialize(buffer);
    },
    close: () => file.close(),
  };
}

import { closeSync, fstatSync, openSync, readSync } from "node:fs";

/** A zip lists its files at its end, so a large one costs no more than a small one. */
const TAIL_BYTES = 1024 * 1024;
const ENTRY = { signature: "PK\x01\x02", nameLengthAt: 28, nameAt: 46 };

export function holdsPython(path: string): boolean {
  const descriptor = openSync(path, "r");
  try {
    const { size } = fstatSync(descriptor);
    const tail = Buffer.alloc(Math.min(size, TAIL_BYTES));
    readSync(descriptor, tail, { position: size - tail.length });
    const next = (from: number): number => tail.indexOf(ENTRY.signature, from);
    for (let at = next(0); at >= 0 && at + ENTRY.nameAt <= tail.length; at = next(at + 1)) {
      const end = at + ENTRY.nameAt + tail.readUInt16LE(at + ENTRY.nameLengthAt);
      if (tail.toString("latin1", end - ".py".length, end) === ".py") return true;
    }
    return false;
  } finally {
    closeSync(descriptor);
  }
}

// Only Linux can say that a job wrote nothing, whether through Node, an addon or a child.
import { existsSync, openSync, readSync } from "node:fs";
import { reportsWritten } from "./channel.js";

const COUNTERS = "/proc/self/io";
const counters = existsSync(COUNTERS) ? openSync(COUNTERS, "r") : undefined;
const buffer = Buffer.alloc(256);
let otherWrites = 0;

/** Whether it is certain that this process has written nothing but reports since it was last asked. */
export function wasSilent(): boolean {
  if (counters === undefined) return false;
  const text = buffer.toString("latin1", 0, readSync(counters, buffer, 0, buffer.length, 0));
  const before = otherWrites;
  otherWrites = Number(/syscw: (\d+)/.exec(text)?.[1]) - reportsWritten();
  return otherWrites === before;
}

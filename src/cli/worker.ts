// Neither of these opens the database.
import { once } from "node:events";
import { installedVersion } from "../installation.js";
import { DEFAULT_QUEUE } from "../model/dag.js";
import { loadSettings } from "../settings/load.js";
import type { Settings } from "../settings/schema.js";
import type { Globals } from "./session.js";
import { listenForSignals } from "./signals.js";
import { logLine } from "./terminal/text.js";
import { UsageError } from "./usage.js";

function workerSettings({ url, dagsFolder }: Globals): Promise<Settings> {
  return loadSettings({ flags: { apiUrl: url, dagsFolder } });
}

export async function worker(
  globals: Globals,
  flags: { queues?: [string, number | undefined][]; concurrency: number },
): Promise<void> {
  const { stop, hurry } = listenForSignals();
  const stopped = once(stop, "abort");
  const settings = await workerSettings(globals);
  const queues = flags.queues ?? [[DEFAULT_QUEUE, undefined]];
  const slots = Object.fromEntries(queues.map(([name, count]) => [name, count ?? flags.concurrency]));
  const { startConsumer } = await import("../worker/consumer.js");
  const consumer = startConsumer(settings, process.env, { slots, log: logLine });
  const served = Object.entries(slots).map(([name, count]) => `${name} (${count} at once)`);
  logLine(`Millrace ${installedVersion()}: worker ${consumer.name} serves ${served.join(", ")}.`);
  await stopped;
  logLine("Draining: running tasks may finish. A second signal ends them now.");
  await consumer.stop(hurry);
}

export async function runAttempt(globals: Globals): Promise<void> {
  const ticket = process.env.MILLRACE_TICKET;
  if (!ticket) throw new UsageError("This is the command of a task's pod, and needs its MILLRACE_TICKET.");
  const { stop } = listenForSignals();
  const stopped = once(stop, "abort");
  const { Worker } = await import("../worker/worker.js");
  const only = new Worker(await workerSettings(globals), process.env, { log: logLine });
  await Promise.race([only.run(ticket), stopped]);
  // Told to stop, it reports nothing: the scheduler reads the reason from the pod.
  await only.close(0);
  if (stop.aborted) process.exitCode = 1;
}

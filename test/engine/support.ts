import { EventEmitter, once } from "node:events";
import { createServer } from "node:http";
import { onTestFinished, vi } from "vitest";
import { testEngine } from "../support/engine.js";

export const dagFile = (source: string) => `
import { asset, chain, dag, each } from "millrace";
import { z } from "zod";
const gate = async (name) => (await fetch(process.env.GATES + "/" + name)).text();
${source}`;

export const oneDag = (body: string, options = "") => `export default dag("d", { ${options} }, (d) => { ${body} });`;

/** Where tasks wait, with `await gate(name)`, until the test lets them through with a text. */
async function startGates() {
  const news = new EventEmitter().setMaxListeners(0);
  const opened = new Map<string, string>();
  const visits: string[] = [];
  const server = createServer(async (request, response) => {
    const name = request.url.slice(1);
    visits.push(name);
    news.emit("visit");
    while (!opened.has(name)) await once(news, "open");
    response.setHeader("connection", "close").end(opened.get(name));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const count = (name: string) => visits.filter((visit) => visit === name).length;
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    visits,
    count,
    async reached(name: string, times = 1) {
      while (count(name) < times) await once(news, "visit");
    },
    async first() {
      while (visits.length === 0) await once(news, "visit");
      return visits[0];
    },
    open(name: string, text = "") {
      opened.set(name, text);
      news.emit("open");
    },
  };
}

/** An engine on one DAG file, `main.ts`, whose tasks can wait at gates. */
export async function engineWith(source: string, settings: Record<string, unknown> = {}) {
  const gates = await startGates();
  const env = { GATES: gates.url };

  async function start(options) {
    const engine = await testEngine({ ...options, env, settings });
    const versions = async () =>
      (await engine.platform.database.queries.selectFrom("versions").select("id").execute()).length;
    const nudge = () =>
      engine.submit("setPool", { name: "nudge", slots: 1, description: null, includeDeferred: false });
    return {
      ...engine,
      gates,
      versions,
      /** Saves the file, and waits until its new version is live. */
      async deploy(next: string) {
        const before = await versions();
        engine.write({ "main.ts": dagFile(next) });
        await engine.until(async () => (await versions()) > before);
      },
      /** With `frozenClock`: moves it, and has the scheduler do what is then due. */
      async at(instant: string) {
        vi.setSystemTime(instant);
        await nudge();
      },
      async restart(meanwhile = () => {}) {
        await engine.stop();
        meanwhile();
        return start({ folder: engine.folder });
      },
      /** Waits until the DAG has this many runs and all have ended, and answers them by date. */
      allEnded: (dagId: string, count: number) =>
        engine.until(async () => {
          const runs = await engine.runs(dagId);
          return runs.length >= count && runs.every(({ endedAt }) => endedAt !== null) && runs;
        }),
    };
  }
  return start({ files: { "main.ts": dagFile(source) } });
}

/** Stops the scheduler's calendar at an instant, until the test moves it. */
export function frozenClock(instant: string): void {
  vi.useFakeTimers({ toFake: ["Date"], now: new Date(instant) });
  onTestFinished(() => void vi.useRealTimers());
}

export const datesOf = (runs) => runs.map(({ logicalDate }) => new Date(logicalDate).toISOString().slice(0, 16));
export const pool = (name: string, slots: number) => ({ name, slots, description: null, includeDeferred: false });

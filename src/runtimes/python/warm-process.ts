// One Python process imports Airflow and forks for each job. Forks call back on a socket that only this user can reach.
import { existsSync, mkdirSync, rmSync } from "node:fs";
import { createServer, type Socket } from "node:net";
import { join } from "node:path";
import type { Readable } from "node:stream";
import { installed } from "../../installation.js";
import { Masker } from "../../values/masking.js";
import { afterPendingInput } from "../job-output.js";
import { lineReader } from "../line-reader.js";
import type { RuntimeOptions } from "../runtime.js";
import { sessionMembers, signal } from "../sessions.js";
import { startTimer } from "../stops.js";
import { describeExit, SupervisedProcess } from "../supervised-process.js";
import { temporaryFolder } from "../temporary-folder.js";

const START_TIMEOUT_MS = 300_000;
const OUTPUT_TAIL_LENGTH = 2000;
const INSTALL = 'python3 -m pip install "apache-airflow==3.3.*"';

export interface Fork {
  control: Socket;
  stdout: Socket;
  stderr: Socket;
  /** How it ended, in words that follow "The process". By then its descendants are killed and its output is read. */
  ended: Promise<string>;
  /** Asks it to stop. */
  terminate(): void;
  kill(): void;
}

type Report =
  | { type: "ready"; secrets: string[] }
  | { type: "unfit"; reason: string }
  | { type: "exit"; fork: number; code: number | null; signal: NodeJS.Signals | null };

export class WarmProcess {
  /** Rejects with what the user should do, if Airflow cannot be imported. */
  readonly ready: Promise<void>;
  readonly ended: Promise<string>;
  private readonly process: SupervisedProcess;
  // The cache's path may be too long for a socket.
  private readonly folder = temporaryFolder("millrace-python-");
  private readonly address = join(this.folder.path, "socket");
  private readonly server = createServer((socket) => this.greet(socket)).listen(this.address);
  private readonly expected = new Map<string, (socket: Socket, pid: number) => void>();
  private readonly exits = new Map<number, (how: string) => void>();
  private readonly preloaded = new Set<string>();
  private secrets: string[] = [];
  private last = 0;

  constructor({ python = "python3", dagsFolder, cacheFolder, environment }: RuntimeOptions) {
    const { address, server } = this;
    const parameters = [installed("python", "start.py"), address, dagsFolder, join(cacheFolder, "python")];
    this.process = new SupervisedProcess(python, parameters, {
      env: environment,
      stdio: ["ignore", "pipe", "pipe", "pipe"],
    });
    const [, stdout, stderr, channel] = (this.process.child.stdio ?? []) as Readable[];
    let output = "";
    for (const stream of [stdout, stderr]) {
      stream?.setEncoding("utf8").on("data", (chunk) => {
        output = (output + chunk).slice(-OUTPUT_TAIL_LENGTH);
      });
    }
    this.ended = this.process.ended.then((how) => {
      server.close();
      this.folder.remove();
      for (const exit of this.exits.values()) exit(`was lost, since the Python process that it came from ${how}`);
      return how;
    });
    this.ready = new Promise((resolve, reject) => {
      const receive = (report: Report): void => {
        if (report.type === "ready") {
          this.secrets = report.secrets;
          resolve();
        } else if (report.type === "unfit") reject(new Error(report.reason));
        else this.exits.get(report.fork)?.(describeExit(report.code, report.signal));
      };
      const read = lineReader((line) => receive(JSON.parse(line)));
      channel?.setEncoding("utf8").on("data", read);
      server.on("error", reject);
      void this.ended.then((how) => {
        const advice = `Set MILLRACE_PYTHON to an interpreter that has Airflow 3.3, which this installs: ${INSTALL}`;
        reject(new Error(`Python (${python}) ${how}. ${advice}\n${output}`.trim()));
      });
    });
    const stopTimer = startTimer(START_TIMEOUT_MS, () => this.process.kill());
    this.ready.catch(() => this.process.kill()).finally(stopTimer);
  }

  /** For one job, once it is `ready`. It knows the secrets in Airflow's own settings. */
  newMasker(): Masker {
    const masker = new Masker();
    for (const secret of this.secrets) masker.add(secret);
    return masker;
  }

  /** The connection that a fork will open under the name that is answered. */
  expect(accept: (socket: Socket, pid: number) => void): { name: string; forget(): void } {
    if (this.server.listening && !existsSync(this.address)) this.listenAgain();
    const name = String(++this.last);
    this.expected.set(name, accept);
    return { name, forget: () => this.expected.delete(name) };
  }

  async fork(): Promise<Fork> {
    await this.ready;
    const id = ++this.last;
    const sockets: Socket[] = [];
    let session: number | undefined;
    let connected = (): void => {};
    const links = [0, 1, 2].map((index) =>
      this.expect((socket, pid) => {
        if (session === undefined) this.process.adopt(pid);
        session = pid;
        sockets[index] = socket;
        if (sockets.filter(Boolean).length === links.length) connected();
      }),
    );
    const kill = (): void => {
      if (session === undefined) return;
      signal(-session, "SIGKILL");
      for (const pid of sessionMembers([session], session)) signal(pid, "SIGKILL");
    };
    const ended = new Promise<string>((resolve) => {
      this.exits.set(id, (how) => {
        this.exits.delete(id);
        for (const link of links) link.forget();
        kill();
        if (session !== undefined) this.process.release(session);
        session = undefined;
        afterPendingInput(() => {
          for (const socket of sockets) socket?.destroy();
          resolve(how);
        });
      });
    });
    this.send({ fork: id, links: links.map(({ name }) => name) });
    await new Promise<void>((resolve, reject) => {
      connected = resolve;
      void ended.then((how) => reject(new Error(`The Python process ${how}.`)));
    });
    const [control, stdout, stderr] = sockets as [Socket, Socket, Socket];
    return { control, stdout, stderr, ended, kill, terminate: () => session && signal(session, "SIGTERM") };
  }

  /** Imports modules that a job had to, so that later ones find them loaded. */
  preload(modules: string[]): void {
    const fresh = modules.filter((name) => !this.preloaded.has(name));
    for (const name of fresh) this.preloaded.add(name);
    if (fresh.length > 0) this.send({ preload: fresh });
  }

  async close(): Promise<void> {
    this.process.kill();
    await this.ended;
  }

  /** After a cleaner of temporary files. The folder is made anew, so that it is surely this user's. */
  private listenAgain(): void {
    rmSync(this.folder.path, { recursive: true, force: true });
    mkdirSync(this.folder.path, { mode: 0o700 });
    this.server.close().listen(this.address);
  }

  private send(order: object): void {
    (this.process.child.stdio[3] as Socket).write(`${JSON.stringify(order)}\n`);
  }

  /** A caller says who it is in one short write, and nothing more until it is spoken to. */
  private greet(socket: Socket): void {
    socket.on("error", () => {}).setEncoding("utf8");
    socket.once("data", (greeting: string) => {
      const [name = "", pid] = greeting.split(" ");
      const accept = this.expected.get(name);
      this.expected.delete(name);
      if (accept) accept(socket, Number(pid));
      else socket.destroy();
    });
  }
}

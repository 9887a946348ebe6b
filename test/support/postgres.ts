import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { requireProgram } from "./find-program.js";
import { type DatabaseServer, freePort, runServer, serverHome } from "./servers.js";

const PASSWORD = "made-up-password";

/** A throwaway PostgreSQL on loopback. `settings` are the server's; give `fsync: "on"` to measure durable writes. */
export async function startPostgres(
  settings: Record<string, string> = {},
): Promise<DatabaseServer & { restart(meanwhile?: () => Promise<unknown>): Promise<void> }> {
  const home = serverHome();
  writeFileSync(join(home.cwd, "password"), PASSWORD);
  const setUp = "-D data -U millrace --pwfile password -A scram-sha-256 -E UTF8 --no-locale --no-sync";
  await promisify(execFile)(requireProgram("initdb"), setUp.split(" "), home);
  const port = await freePort();
  const all = { port, listen_addresses: "127.0.0.1", unix_socket_directories: "", fsync: "off", ...settings };
  const options = Object.entries(all).flatMap(([name, value]) => ["-c", `${name}=${value}`]);
  const start = () =>
    runServer([requireProgram("postgres"), "-D", "data", ...options], {
      ...home,
      ready: /ready to accept connections/,
      stopWith: "SIGQUIT",
    });
  let stop = await start();
  /** With no checkpoint first, as after a crash. */
  async function restart(meanwhile?: () => Promise<unknown>): Promise<void> {
    await stop({ keep: true });
    await meanwhile?.();
    stop = await start();
  }
  return { port, restart, uri: `postgres://millrace:${PASSWORD}@127.0.0.1:${port}/postgres`, stop: () => stop() };
}

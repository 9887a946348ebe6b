import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { requireProgram } from "./find-program.js";
import { type DatabaseServer, freePort, runServer, serverHome } from "./servers.js";

const PASSWORD = "made-up-password";

/** A throwaway MariaDB on loopback. `settings` are the server's. */
export async function startMariaDb(settings: Record<string, string> = {}): Promise<DatabaseServer> {
  const home = serverHome();
  const at = (name: string): string => join(home.cwd, name);
  const shared = [
    "--no-defaults",
    `--datadir=${at("data")}`,
    "--innodb-log-file-size=8M",
    "--debug-no-sync",
    "--innodb-flush-method=nosync",
  ];
  await promisify(execFile)(
    requireProgram("mariadb-install-db"),
    [...shared, "--skip-test-db", "--skip-name-resolve"],
    home,
  );
  writeFileSync(
    at("start.sql"),
    `create database test;\ngrant all on *.* to millrace@'%' identified by '${PASSWORD}';\n`,
  );
  const port = await freePort();
  const all = {
    port,
    "bind-address": "127.0.0.1",
    socket: at("socket"),
    "init-file": at("start.sql"),
    "character-set-server": "utf8mb4",
    ...settings,
  };
  const options = Object.entries(all).map(([name, value]) => `--${name}=${value}`);
  const stop = await runServer([requireProgram("mariadbd"), ...shared, "--skip-name-resolve", ...options], {
    ...home,
    ready: /ready for connections/,
    stopWith: "SIGKILL",
  });
  return { port, uri: `mysql://millrace:${PASSWORD}@127.0.0.1:${port}/test`, stop };
}

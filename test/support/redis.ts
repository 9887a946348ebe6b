import { Redis } from "ioredis";
import { requireProgram } from "./find-program.js";
import { freePort, runServer, serverHome } from "./servers.js";

const PASSWORD = "made-up-password";

/** A throwaway Redis that saves nothing. It listens on loopback, unless given a test network's address. */
export async function startRedis(host = "127.0.0.1") {
  const home = serverHome();
  const port = await freePort();
  const options = ["--port", `${port}`, "--bind", host, "--requirepass", PASSWORD, "--save", ""];
  const start = () =>
    runServer([requireProgram("redis-server"), ...options], {
      ...home,
      ready: /Ready to accept connections/,
      stopWith: "SIGKILL",
    });
  let stop = await start();
  const uri = `redis://:${PASSWORD}@${host}:${port}`;
  return {
    uri,
    async flush() {
      const redis = new Redis(uri);
      await redis.flushall().finally(() => redis.disconnect());
    },
    async restart(meanwhile?: () => Promise<unknown>) {
      await stop({ keep: true });
      await meanwhile?.();
      stop = await start();
    },
    stop: () => stop(),
  };
}

import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { context } from "millrace";

const results = ["One", "Two", "Three"].map((last, index) => ({
  login: { uuid: `00000000-0000-4000-8000-00000000000${index}` },
  name: { first: "Sample", last },
  email: `Sample.${last}@example.com`,
  location: { country: "Norway" },
}));

/** Serves made-up users on loopback until the task ends, and gives the address. */
export async function startSampleApi(): Promise<string> {
  const server = createServer((_, response) => response.end(JSON.stringify({ results })));
  await once(server.listen(0, "127.0.0.1"), "listening");
  context().onEnd(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

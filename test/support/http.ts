import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { inbox } from "./inbox.js";

/** An HTTP server on loopback, until the test ends. `answer` gets `{ method, url, headers, body }` and the response. */
export async function httpServer(answer = (_request, response) => response.end("ok")) {
  const { received, next, add } = inbox();
  const server = createServer(async (incoming, response) => {
    const { method, url, headers } = incoming;
    const request = { method, url, headers, body: await text(incoming) };
    add(request);
    answer(request, response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    server.closeAllConnections();
  });
  const { port } = server.address();
  return { port, url: `http://127.0.0.1:${port}`, received, next };
}

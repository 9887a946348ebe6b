import { once } from "node:events";
import { buffer } from "node:stream/consumers";
import PostalMime from "postal-mime";
import { SMTPServer } from "smtp-server";
import { onTestFinished } from "vitest";
import { inbox } from "./inbox.js";

/**
 * A real SMTP server on loopback, until the test ends. With `login`, it insists on that user and password.
 * It refuses recipients whose address starts with "nobody". `options` go to smtp-server.
 */
export async function smtpServer({ login = undefined, ...options } = {}) {
  const { received, next, add } = inbox();
  const server = new SMTPServer({
    logger: false,
    authOptional: !login,
    closeTimeout: 100,
    onAuth: ({ username, password }, _session, done) =>
      username === login?.user && password === login?.password
        ? done(null, { user: username })
        : done(new Error("Invalid username or password")),
    onRcptTo: ({ address }, _session, done) => done(address.startsWith("nobody") ? new Error("No such user") : null),
    onData: async (stream, { envelope, secure }, done) => {
      const mail = await PostalMime.parse(await buffer(stream));
      add({ ...mail, recipients: envelope.rcptTo.map(({ address }) => address), secure });
      done();
    },
    ...options,
  });
  // Clients that hang up are no fault of the server.
  server.on("error", () => {});
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => new Promise((resolve) => server.close(resolve)));
  const { port } = server.server.address();
  const credentials = login ? `${encodeURIComponent(login.user)}:${encodeURIComponent(login.password)}@` : "";
  /** `uri` suits MILLRACE_CONN_SMTP_DEFAULT. A mail has `subject`, `text`, `html`, `attachments` and `recipients`. */
  return { port, uri: `smtp://${credentials}127.0.0.1:${port}`, received, next };
}

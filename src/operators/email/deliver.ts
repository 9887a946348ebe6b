import { once } from "node:events";
import { stat } from "node:fs/promises";
import { Socket } from "node:net";
import { hostname } from "node:os";
import { basename, resolve } from "node:path";
import { createTransport } from "nodemailer";
import { context } from "../../sdk/context.js";
import { textExtra } from "../extras.js";
import { refuse } from "../refuse.js";
import { taskSignal } from "../signal.js";
import type { Attachment, Email } from "./email.js";
import { smtpOptions } from "./smtp-options.js";

export async function deliver(message: Email): Promise<void> {
  const { connection: id = "smtp_default", to, cc, bcc, replyTo, subject, text, html } = message;
  const { record } = context();
  const signal = taskSignal();
  const connection = await context().connection(id);
  const { host, login } = connection;
  if (!host) refuse(`The connection "${id}" has no host`);
  const recipients = [to, cc, bcc].flat().filter(Boolean);
  if (recipients.length === 0) refuse(`The e-mail "${subject}" has no recipient`);
  const unfit = recipients.find((address) => !address?.includes("@") || /[\r\n]/.test(address));
  if (unfit) refuse(`${JSON.stringify(unfit)} is not an e-mail address`);
  const attachments = await Promise.all((message.attachments ?? []).map(attach));
  const from =
    message.from ?? textExtra(connection, "from_email") ?? (login?.includes("@") ? login : `millrace@${hostname()}`);
  record("email", `To ${recipients.join(", ")}: ${subject}`);

  signal.throwIfAborted();
  const options = smtpOptions({ ...connection, host });
  // Our own socket, since Nodemailer has no other way to stop a message on its way.
  const socket = new Socket();
  const done = new AbortController();
  try {
    const sending = createTransport({ ...options, socket, disableUrlAccess: true }).sendMail({
      from,
      to,
      cc,
      bcc,
      replyTo,
      subject,
      attachments,
      // Given an object, Nodemailer would read the file that it names.
      text: text && String(text),
      html: html && String(typeof html === "string" ? html : html.markup),
    });
    await Promise.race([sending, once(signal, "abort", { signal: done.signal })]).catch((error: Error) => {
      throw new Error(`Cannot send e-mail through "${id}" (${host}:${options.port}): ${error.message}`);
    });
    signal.throwIfAborted();
    const { rejected } = await sending;
    // A retry would send it to the others again.
    if (rejected.length > 0)
      refuse(`The mail server refused ${rejected.join(", ")}. The other recipients got the e-mail`);
  } finally {
    done.abort();
    socket.destroy();
  }
}

async function attach(attachment: Attachment): Promise<{ filename: string; path?: string; content?: Buffer }> {
  if (typeof attachment === "string") return attach({ name: basename(attachment), path: attachment });
  const filename = attachment.name;
  if ("content" in attachment) return { filename, content: Buffer.from(attachment.content) };
  const path = "path" in attachment ? resolve(attachment.path) : await context().openFile(attachment);
  if (!(await stat(path).catch(() => undefined))?.isFile()) throw new Error(`Cannot attach ${path}: no such file`);
  return { filename, path };
}

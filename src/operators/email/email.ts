import type { StoredFile } from "../../model/values.js";
import { awaited } from "../awaited.js";
import type { Html } from "./html.js";

/** A path, a file from `saveFile`, a file under another name, or content made on the spot. */
export type Attachment =
  string | StoredFile | { name: string; path: string } | { name: string; content: string | Uint8Array };

export interface Email {
  to: string | string[];
  cc?: string | string[];
  bcc?: string | string[];
  /** By default the connection's `from_email`, else its login. */
  from?: string;
  replyTo?: string;
  subject: string;
  text?: string;
  /** Build it with `html`, which escapes values. A plain string is sent as it is. */
  html?: Html | string;
  attachments?: Attachment[];
  /** Default: `smtp_default`. */
  connection?: string;
}

/**
 * Sends an e-mail over SMTP.
 *
 * @example
 * await email({ to: "sales@example.com", subject: "Daily sales", text: "Attached.", attachments: [report] });
 */
export function email(message: Email): Promise<void> {
  return awaited("email", async () => (await import("./deliver.js")).deliver(message));
}

import type { Outcome } from "../model/jobs.js";
import type { Settings } from "../settings/schema.js";
import type { OpenAttempt } from "../store/attempts.js";
import type { Cipher } from "../store/cipher.js";
import type { Database } from "../store/database.js";
import type { Offer } from "./executor.js";

/** `returned` costs no try: the same work is launched again. */
export type Ending = Outcome | { kind: "returned" };

/** With how long nothing has been heard of it: since it was first seen, claimed or renewed. */
export type Watched = OpenAttempt & { silentMs: number };

export interface CarrierOptions {
  settings: Settings;
  database: Database;
  cipher: Cipher;
  warn(message: string): void;
  ticketFor(token: string): string;
  /** Ends an attempt that nothing runs. It has no effect if the attempt was claimed or renewed since it was seen. */
  revoke(seen: Pick<OpenAttempt, "token" | "beat">, ending: Ending): Promise<void>;
  resized(): void;
}

/** Gets tickets to workers. It may lose or repeat them: the store alone decides who runs an attempt. */
export interface Carrier {
  slots(queue: string): number;
  offer(offers: Offer[]): Promise<void>;
  /** Called every second with all attempts that have not ended, to mend what was lost. */
  review(open: Watched[]): Promise<void>;
  /** What is known of why an attempt's worker went silent. */
  causeOfSilence?(token: string): string | undefined;
  close(): Promise<void>;
}

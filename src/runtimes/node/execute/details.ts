import type { Details } from "../../../model/records.js";
import type { StoredFile } from "../../../model/values.js";

const PERIOD_MS = 250;
/** Of records and of files, the latest this many are shown. */
const MAX_ENTRIES = 100;
const MAX_RECORD_LENGTH = 64 * 1024;

/** Passes on what a task says about itself, at most once a period however often it speaks. */
export class DetailsReporter {
  private readonly details: Details = {};
  private sentAt = performance.now();
  private timer: NodeJS.Timeout | undefined;

  constructor(private readonly send: (details: Details) => void) {}

  progress(done: number, total: number): void {
    if (!Number.isFinite(done) || !Number.isFinite(total)) return;
    // The first is sent at once, since the task may not yield for a long time.
    if (!this.details.progress) this.sentAt = Number.NEGATIVE_INFINITY;
    this.details.progress = { done, total };
    this.changed();
  }

  /** `text` is already masked, since half of a secret could no longer be found. */
  record(kind: string, text: string): void {
    this.details.recorded = withLatest(this.details.recorded, { kind, text: text.slice(0, MAX_RECORD_LENGTH) });
    this.changed();
  }

  saved(file: StoredFile): void {
    this.details.files = withLatest(this.details.files, { ...file });
    this.changed();
  }

  flush(): void {
    if (!this.timer) return;
    clearTimeout(this.timer);
    this.timer = undefined;
    this.sentAt = performance.now();
    this.send({ ...this.details });
  }

  private changed(): void {
    this.timer ??= setTimeout(() => this.flush(), PERIOD_MS);
    // A task that never yields keeps the timer from firing.
    if (performance.now() - this.sentAt >= PERIOD_MS) this.flush();
  }
}

function withLatest<T>(entries: T[] | undefined, entry: T): T[] {
  return [...(entries ?? []).slice(1 - MAX_ENTRIES), entry];
}

import { watch, writeFileSync } from "node:fs";

/** Tells a scheduler in another process to look at its inbox. A lost hint costs time only: it also looks at each beat. */
export interface Hints {
  send(): void;
  /** Answers a function that stops listening. */
  listen(listener: () => void): () => void;
}

export function fileHints(path: string): Hints {
  const send = (): void => writeFileSync(path, "");
  return {
    send,
    listen(listener) {
      send();
      const watcher = watch(path, listener);
      return () => watcher.close();
    },
  };
}

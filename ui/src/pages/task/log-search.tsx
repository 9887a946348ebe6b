import { useMutation } from "@tanstack/react-query";
import { ChevronDown, ChevronUp } from "lucide-react";
import { type ReactNode, useRef, useState } from "react";
import { Button } from "../../components/button.js";
import { api } from "../../lib/api.js";
import { formatCount } from "../../lib/format.js";
import type { Attempt } from "../../lib/shapes.js";
import { LOG } from "./log-window.js";

export interface Found {
  text: string;
  offset: number;
}

interface Matches {
  text: string;
  offsets: number[];
  /** Where the server goes on from, or null at the end. */
  next: number | null;
  at: number;
}

/** The server searches the whole log, as far as is needed for the next match. */
export function LogSearch({
  attempt: { params, query },
  onFound,
}: {
  attempt: Attempt;
  onFound(found: Found | undefined): void;
}): ReactNode {
  const input = useRef<HTMLInputElement>(null);
  const [matches, setMatches] = useState<Matches>();
  const step = useMutation({
    async mutationFn(by: 1 | -1): Promise<void> {
      const text = input.current?.value ?? "";
      let { offsets, next, at } =
        matches?.text === text && matches.offsets.length > 0
          ? matches
          : { offsets: [] as number[], next: 0 as number | null, at: -1 };
      at = at < 0 ? 0 : at + by;
      while (text && at >= offsets.length && next !== null) {
        const answer = await api.call(`${LOG}/search`, { params, query: { ...query, text, offset: next } });
        if (input.current?.value !== text) return;
        offsets = [...offsets, ...answer.matches.map(({ offset }) => offset)];
        next = answer.next;
      }
      at = (at + offsets.length) % offsets.length || 0;
      const offset = offsets[at];
      setMatches(text ? { text, offsets, next, at } : undefined);
      onFound(offset === undefined ? undefined : { text, offset });
    },
  });
  function status(): string | undefined {
    if (step.isPending) return "Searching…";
    if (step.error || !matches) return step.error?.message;
    const { offsets, at, next } = matches;
    return offsets.length === 0
      ? "No match"
      : `${formatCount(at + 1)} of ${formatCount(offsets.length)}${next === null ? "" : "+"}`;
  }
  return (
    <div className="line">
      <input
        ref={input}
        type="search"
        aria-label="Search the log"
        placeholder="Search the log ↵"
        onKeyDown={({ key, shiftKey }) => key === "Enter" && step.mutate(shiftKey ? -1 : 1)}
        onChange={() => {
          setMatches(undefined);
          onFound(undefined);
        }}
      />
      <output className="muted small">{status()}</output>
      {matches && matches.offsets.length > 0 && (
        <>
          <Button icon={ChevronUp} label="Previous match" onClick={() => step.mutate(-1)} />
          <Button icon={ChevronDown} label="Next match" onClick={() => step.mutate(1)} />
        </>
      )}
    </div>
  );
}

// A run as it goes: a line for each thing that happens and, on a terminal, what each unfinished task is doing.
import { formatDuration } from "../../model/duration.js";
import { type InstanceRecord, type InstanceState, isFinal } from "../../model/records.js";
import type { Screen } from "./screen.js";
import { counted, harmless, labelOf, logText, oneLine, paint } from "./text.js";

export type Step = Pick<
  InstanceRecord,
  "taskId" | "mapIndex" | "state" | "tryNumber" | "startedAt" | "endedAt" | "error" | "reason"
> &
  Partial<Pick<InstanceRecord, "wakeAt" | "details">>;

type Style = Parameters<typeof paint>[0];

const SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const MAX_BUSY_LINES = 12;
const MAX_NAME_WIDTH = 32;
const MARKS: Partial<Record<InstanceState, [mark: string, style: Style]>> = {
  success: ["✓", "green"],
  failed: ["✗", "red"],
  upstream_failed: ["✗", "yellow"],
  skipped: ["-", "dim"],
  removed: ["-", "dim"],
  up_for_retry: ["↻", "yellow"],
  up_for_reschedule: ["…", "cyan"],
  deferred: ["…", "cyan"],
  awaiting_input: ["?", "magenta"],
};

const isBusy = (state: InstanceState): boolean => !isFinal(state) && state !== "none" && state !== "scheduled";
const roughly = (milliseconds: number): string => formatDuration(Math.max(1, Math.round(milliseconds / 1000)) * 1000);

export class Progress {
  private readonly steps = new Map<string, Step>();
  private readonly busy = new Map<string, Step>();
  private readonly counts = new Map<InstanceState, number>();
  private readonly began = performance.now();
  private readonly nameWidth: number;

  /** With `skipsWaits`, the times that tasks wait for are not real. */
  constructor(
    private readonly screen: Screen,
    tasks: { id: string; mapped: boolean }[],
    private readonly skipsWaits = false,
  ) {
    const widest = tasks.reduce((most, { id, mapped }) => Math.max(most, id.length + (mapped ? "[0]".length : 0)), 0);
    this.nameWidth = Math.min(widest, MAX_NAME_WIDTH);
    this.resume();
  }

  /** `result` is shown if the step has just succeeded. */
  update(step: Step, result?: () => string | undefined): void {
    const label = labelOf(step);
    const before = this.steps.get(label);
    this.forget(step);
    // Its items take the place of a mapped task's placeholder.
    if (step.mapIndex === 0) this.forget({ ...step, mapIndex: -1 });
    this.steps.set(label, { ...step });
    this.counts.set(step.state, (this.counts.get(step.state) ?? 0) + 1);
    if (isBusy(step.state)) this.busy.set(label, step);
    const mark = MARKS[step.state];
    if (!mark || (before?.state === step.state && before.tryNumber === step.tryNumber)) return;
    const detail = step.state === "success" ? (result?.() ?? step.reason) : (step.error?.message ?? step.reason);
    this.screen.print(this.line(this.paint(mark[1], mark[0]), label, this.status(step), detail?.split("\n")[0]));
  }

  /** What a task, or a callback, wrote. */
  output(label: string, text: string): void {
    const prefix = this.paint("dim", `  ${oneLine(label).padEnd(this.nameWidth)} │`);
    const lines = logText(text).replace(/\n$/, "").split("\n");
    this.screen.print(lines.map((line) => `${prefix} ${line}`).join("\n"));
  }

  pause(): void {
    this.screen.show();
  }

  resume(): void {
    this.screen.show((frame) => this.footer(SPINNER[frame % SPINNER.length] as string));
  }

  end(subject: string, state: string, error?: string): void {
    this.pause();
    const verdict = state === "success" ? this.paint("green", "succeeded") : this.paint("red", "failed");
    const tally = [...this.counts].filter(([, count]) => count > 0).map(([name, count]) => `${count} ${name}`);
    const took = formatDuration(performance.now() - this.began);
    this.screen.print(`\n${oneLine(subject)} ${verdict} in ${took}${tally.length > 0 ? ` (${tally.join(", ")})` : ""}`);
    if (error) this.screen.print(harmless(error));
  }

  private forget(step: Step): void {
    const label = labelOf(step);
    const known = this.steps.get(label);
    if (known) this.counts.set(known.state, (this.counts.get(known.state) ?? 0) - 1);
    this.steps.delete(label);
    this.busy.delete(label);
  }

  private paint(style: Style, text: string): string {
    return paint(style, text, this.screen.stream);
  }

  private line(mark: string, label: string, status: string, detail?: string): string {
    const name = oneLine(label).padEnd(this.nameWidth);
    const head = `${mark} ${name}   ${this.paint("dim", status)}`;
    return detail ? `${head}  ${this.screen.fit(detail, name.length + status.length + 7)}` : head;
  }

  private status({ state, tryNumber, startedAt, endedAt, wakeAt, details }: Step): string {
    const tries = tryNumber > 1 ? `, try ${tryNumber}` : "";
    const wait = wakeAt && !this.skipsWaits ? ` in ${roughly(wakeAt - Date.now())}` : "";
    const took = startedAt === null ? undefined : Math.max(0, (endedAt ?? Date.now()) - startedAt);
    if (state === "up_for_retry") return `try ${tryNumber} failed, tries again${wait}`;
    if (state === "up_for_reschedule") return `not yet, checks again${wait}`;
    if (state === "running") {
      const part = details?.progress ? `, ${details.progress.done} of ${details.progress.total}` : "";
      return `running${took && took >= 1000 ? ` ${roughly(took)}` : ""}${part}${tries}`;
    }
    if (took === undefined || (state !== "success" && state !== "failed")) return state.replace("_", " ");
    return `${state === "failed" ? "failed after " : ""}${formatDuration(took)}${tries}`;
  }

  private footer(spinner: string): string[] {
    const room = Math.max(1, Math.min(MAX_BUSY_LINES, (this.screen.stream.rows || 24) - 4));
    const lines = [...this.busy].slice(0, room).map(([label, step]) => {
      const [mark, style] = MARKS[step.state] ?? [spinner, "cyan"];
      return this.line(this.paint(style, mark), label, this.status(step));
    });
    const done = [...this.counts].reduce((sum, [state, count]) => sum + (isFinal(state) ? count : 0), 0);
    const more = this.busy.size > room ? `, ${this.busy.size - room} more under way` : "";
    return [...lines, this.paint("dim", `  ${done} of ${counted(this.steps.size, "task")} done${more}`)];
  }
}

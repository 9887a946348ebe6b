import type { Changes } from "../../model/changes.js";
import type { DagSpec } from "../../model/dag.js";
import { RESULT_KEY, type StoredValue } from "../../model/values.js";
import { displayValue } from "../../values/codec.js";
import { Progress } from "./progress.js";
import { printLastResults } from "./results.js";
import type { Screen } from "./screen.js";
import { labelOf } from "./text.js";

/** Shows one run from the commits of a scheduler in this process. */
export class Follower {
  readonly progress: Progress;
  private readonly results = new Map<string, { taskId: string; stored: StoredValue }>();

  constructor(
    private readonly screen: Screen,
    private readonly spec: DagSpec,
    skipsWaits = false,
  ) {
    const tasks = spec.tasks.map(({ id, axes }) => ({ id, mapped: axes !== undefined }));
    this.progress = new Progress(screen, tasks, skipsWaits);
  }

  see({ values, instances }: Changes, runKey: number): void {
    for (const { instance, key, value } of values) {
      if (instance.runKey !== runKey || key !== RESULT_KEY || !value) continue;
      this.results.set(labelOf(instance), { taskId: instance.taskId, stored: value });
    }
    for (const instance of instances) {
      if (instance.runKey !== runKey) continue;
      const stored = this.results.get(labelOf(instance))?.stored;
      this.progress.update(instance, () => stored && JSON.stringify(displayValue(stored)));
    }
  }

  printResults(): void {
    const results = [...this.results].map(([label, { taskId, stored }]) => ({
      taskId,
      label,
      value: () => displayValue(stored),
    }));
    printLastResults(this.screen, this.spec, results);
  }
}

import { dag, each } from "millrace";
import { z } from "zod";

const params = z.object({
  words: z.array(z.string()).default(["mill", "race", "wheel"]),
  flaky: z.string().default("race").describe("The word whose first try fails"),
});

export const oneTaskPerItem = dag(
  "one_task_per_item",
  {
    description: "A task for each item of a param, each with its own retries",
    tags: ["basics"],
    params,
    defaults: { retries: 2, retryDelay: "500ms", backoff: "exponential" },
  },
  (d) => {
    const words = d.task("list", (_, { params }) => params.words);

    const lengths = d.task("measure", { inputs: { word: each(words) } }, ({ word }, { params, task }) => {
      if (word === params.flaky && task.tryNumber === 1) throw new Error(`"${word}" fails once, to show a retry`);
      return word.length;
    });

    d.task("total", { inputs: { lengths } }, ({ lengths }) => lengths.reduce((sum, length) => sum + length, 0));
  },
);

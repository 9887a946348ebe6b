import { dag } from "millrace";
import { z } from "zod";

const params = z.object({ changedRows: z.int().min(0).default(120) });

export const branchAndJoin = dag(
  "branch_and_join",
  { description: "Takes one of two ways, and goes on after either", tags: ["basics"], params },
  (d) => {
    const route = d.branch("route", { arms: ["full", "delta"] }, (_, { params }) =>
      params.changedRows > 1000 ? "full" : "delta",
    );
    const rebuilt = d.task("rebuild", { after: route.full }, () => "rebuilt the table");
    const patched = d.task("patch", { after: route.delta }, (_, { params }) => `patched ${params.changedRows} rows`);

    // Under this rule an input may have been skipped, and its type says so.
    d.task(
      "publish",
      { inputs: { rebuilt, patched }, rule: "none_failed_min_one_success" },
      ({ rebuilt, patched }) => `Published: ${rebuilt ?? patched}`,
    );
  },
);

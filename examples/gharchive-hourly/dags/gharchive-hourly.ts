import { writeFile } from "node:fs/promises";
import { pipeline } from "node:stream/promises";
import { createGunzip } from "node:zlib";
import { context, dag } from "millrace";
import { http } from "millrace/operators";

export const gharchiveHourly = dag(
  "gharchive_hourly",
  {
    description: "Counts each hour's public GitHub events by type",
    schedule: "@hourly",
    // It downloads from the internet, so it waits to be unpaused.
    paused: true,
    defaults: { retries: 3, retryDelay: "1m", backoff: "exponential", timeout: "15m" },
  },
  (d) => {
    const published = d.sensor("wait_for_archive", { every: "5m", giveUpAfter: "6h" }, async () =>
      http().responds(await archiveUrl()),
    );

    const counts = d.task("count_by_type", { after: published }, async () => {
      const { body } = await http().get(await archiveUrl());
      // An hour unpacks to several hundred megabytes, of which one line is in memory at a time.
      return pipeline(body ?? [], createGunzip().setEncoding("utf8"), countByType);
    });

    d.task("write_csv", { inputs: { counts } }, ({ counts }, { saveFile }) => {
      const rows = [...counts].sort(([, first], [, second]) => second - first);
      const csv = [["type", "events"], ...rows].map((row) => `${row.join(",")}\n`).join("");
      console.log(csv);
      return saveFile(`events-${hourName()}.csv`, (path) => writeFile(path, csv));
    });
  },
);

/** The hour that has just ended, as the archive names it: 2015-01-01-9, with no leading zero in the hour. */
function hourName(): string {
  const { start } = context().run.interval;
  return `${start.toISOString().slice(0, 10)}-${start.getUTCHours()}`;
}

async function archiveUrl(): Promise<string> {
  const base = (await context().variable("gharchive_url")) ?? "https://data.gharchive.org";
  return `${base}/${hourName()}.json.gz`;
}

async function countByType(text: AsyncIterable<string>): Promise<Map<string, number>> {
  const counts = new Map<string, number>();
  let lineNumber = 0;
  for await (const line of linesOf(text)) {
    lineNumber++;
    if (line.trim() === "") continue;
    const type = typeOf(line);
    if (!type) throw new Error(`Line ${lineNumber} of ${hourName()}.json.gz is not an event: ${line.slice(0, 80)}`);
    counts.set(type, (counts.get(type) ?? 0) + 1);
  }
  return counts;
}

/** Only a plain word counts as a type, so the CSV needs no quoting. */
function typeOf(line: string): string | undefined {
  try {
    const { type } = JSON.parse(line);
    return /^\w+$/.exec(type ?? "")?.[0];
  } catch {
    return undefined;
  }
}

/** Splits at newlines only: a JSON string may hold other line separators, such as U+2028. */
async function* linesOf(text: AsyncIterable<string>): AsyncGenerator<string> {
  let unfinished = "";
  for await (const chunk of text) {
    const lines = chunk.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    yield* lines;
  }
  yield unfinished;
}

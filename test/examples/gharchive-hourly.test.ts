import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { testDag } from "millrace/testing";
import { expect, test } from "vitest";
import { gharchiveHourly } from "../../examples/gharchive-hourly/dags/gharchive-hourly.js";
import { httpServer } from "../support/http.js";

const TYPES = ["WatchEvent", "PushEvent", "PushEvent", "PushEvent", "ForkEvent", "WatchEvent"];
const HOUR = Array.from({ length: 6000 }, (_, id) => JSON.stringify({ id, type: TYPES[id % 6], title: "é\u2028😀" }));

/** The made-up hour is published at the second time of asking. */
async function runOn(archive) {
  const server = await httpServer((_, response) =>
    server.received.length === 1 ? response.writeHead(404).end() : response.end(archive),
  );
  const run = await testDag(gharchiveHourly, { date: "2015-01-01T10:00Z", variables: { gharchive_url: server.url } });
  return { run, paths: new Set(server.received.map(({ url }) => url)) };
}

test("waits for the hour, and counts its events by type", async () => {
  const { run, paths } = await runOn(gzipSync(`${HOUR.join("\n")}\n`));
  expect([...paths]).toEqual(["/2015-01-01-9.json.gz"]);
  expect(readFileSync(run.task("write_csv").files["events-2015-01-01-9.csv"], "utf8")).toBe(
    "type,events\nPushEvent,3000\nWatchEvent,2000\nForkEvent,1000\n",
  );
});

test.each([
  ["is cut short", gzipSync(HOUR.join("\n")).subarray(0, 5000), "unexpected end of file"],
  ["has a broken line", gzipSync(`${HOUR[0]}\n{"id":`), "Line 2 of 2015-01-01-9.json.gz is not an event"],
])("an archive that %s gives no count", async (_, archive, error) => {
  const { run } = await runOn(archive);
  expect(run.task("count_by_type").error).toContain(error);
  expect(run.task("write_csv").state).toBe("upstream_failed");
});

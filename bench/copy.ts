// Rows from one PostgreSQL to another, by `load` and by a psql COPY pipe. Build first, then: npx tsx bench/copy.ts [rows]
import { execFile } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { requireProgram } from "../test/support/find-program.js";
import { openEngine } from "../test/support/live-engine.js";
import { startPostgres } from "../test/support/postgres.js";

const ROWS = Number(process.argv[2] ?? 1_000_000);
const ROUNDS = 5;
const TABLE = "create table orders (id bigint, day date, amount numeric(12, 2), note text, placed timestamptz)";
const DAG = `import { dag } from "millrace";
  import { database } from "millrace/operators";
  export default dag("copy", { defaults: { isolation: "fresh" } }, (d) => {
    d.task("copy", async () => {
      await database("target").load("orders", database("source").stream\`select * from orders where id > \${0}\`);
      return process.resourceUsage().maxRSS / 1024;
    });
  });`;

const run = promisify(execFile);
const psql = requireProgram("psql");
const query = async (uri: string, text: string): Promise<string> =>
  (await run(psql, [uri, "-XAtc", text])).stdout.trim();
const median = (values: number[]): number => values.toSorted((a, b) => a - b)[values.length >> 1] as number;

const [source, target] = await Promise.all([startPostgres({ fsync: "on" }), startPostgres({ fsync: "on" })]);
const folder = mkdtempSync(join(tmpdir(), "millrace-bench-"));
const env = { MILLRACE_CONN_SOURCE: source.uri, MILLRACE_CONN_TARGET: target.uri };
const engine = await openEngine({ folder, env, files: { "copy.ts": DAG } });
try {
  await query(target.uri, TABLE);
  await query(
    source.uri,
    `${TABLE}; insert into orders select n, date '2026-01-01' + n % 365, n % 100000 / 100.0, md5(n::text),
      timestamptz '2026-01-01Z' + n * interval '1.000001 s' from generate_series(1, ${ROWS}) as n`,
  );
  await query(source.uri, "vacuum freeze orders");
  const checksum = (uri: string): Promise<string> =>
    query(uri, "select count(*), sum(hashtext(orders::text)) from orders");
  const expected = await checksum(source.uri);

  async function seconds(copy: () => Promise<unknown>): Promise<number> {
    await query(target.uri, "truncate orders; checkpoint");
    const start = performance.now();
    await copy();
    const elapsed = (performance.now() - start) / 1000;
    if ((await checksum(target.uri)) !== expected) throw new Error("The copy differs from the source.");
    return elapsed;
  }

  const pipe = `"$0" "$1" -Xc 'copy orders to stdout' | "$0" "$2" -Xc 'copy orders from stdin'`;
  const rounds: { psql: number; millrace: number; megabytes: number }[] = [];
  for (let round = 0; round < ROUNDS; round++) {
    let megabytes = 0;
    const piped = await seconds(() => run("sh", ["-c", pipe, psql, source.uri, target.uri]));
    // The whole run is timed, from its trigger, with the start of a new process.
    const millrace = await seconds(async () => {
      megabytes = Number(await (await engine.run("copy")).value("copy"));
    });
    rounds.push({ psql: piped, millrace, megabytes });
  }
  const of = (name: keyof (typeof rounds)[number]): number => median(rounds.map((round) => round[name]));
  console.log(`${ROWS} rows, median of ${ROUNDS} rounds`);
  console.log(`psql pipe  ${of("psql").toFixed(2)} s`);
  console.log(`Millrace   ${of("millrace").toFixed(2)} s, ${(of("millrace") / of("psql")).toFixed(2)} times as long`);
  console.log(`The task's peak memory: ${of("megabytes").toFixed(0)} MB`);
} finally {
  await engine.stop();
  await Promise.all([source.stop(), target.stop()]);
  rmSync(folder, { recursive: true, force: true });
}

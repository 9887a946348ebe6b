import type { Command } from "@commander-js/extra-typings";
import type { ResultOf } from "../../api/client.js";
import { everyPage, unlessMissing, withSession } from "../session.js";
import { pick, printRecords } from "../terminal/records.js";
import { say } from "../terminal/text.js";
import { readInput, reportImport, writeExport } from "../transfer.js";
import { output, wholeNumber } from "../usage.js";

const rowOf = (pool: ResultOf<"GET /api/v2/pools/{pool_name}">) => ({
  pool: pool.name,
  ...pick(pool, ["slots", "description", "include_deferred"]),
});

export function addPools(pools: Command): void {
  pools
    .command("list")
    .description("list the pools")
    .addOption(output())
    .action((flags, command) =>
      withSession(command, "read", async ({ api }) => {
        const all = await everyPage(async (query) => (await api.call("GET /api/v2/pools", { query })).pools);
        await printRecords(all.map(rowOf), flags.output);
      }),
    );

  pools
    .command("get")
    .description("show a pool")
    .argument("<pool>")
    .addOption(output())
    .action((pool_name, flags, command) =>
      withSession(command, "read", async ({ api }) =>
        printRecords([rowOf(await api.call("GET /api/v2/pools/{pool_name}", { params: { pool_name } }))], flags.output),
      ),
    );

  pools
    .command("set")
    .description("create or change a pool; -1 slots is no limit")
    .argument("<pool>")
    .argument("<slots>", "", wholeNumber(-1))
    .argument("[description]")
    .option("--include-deferred", "count deferred tasks too")
    .addOption(output())
    .action((name, slots, description, flags, command) =>
      withSession(command, "write", async ({ api }) => {
        const body = { slots, description, include_deferred: flags.includeDeferred ?? false };
        const changed = await unlessMissing(
          api.call("PATCH /api/v2/pools/{pool_name}", { params: { pool_name: name }, body }),
        );
        await printRecords(
          [rowOf(changed ?? (await api.call("POST /api/v2/pools", { body: { name, ...body } })))],
          flags.output,
        );
      }),
    );

  pools
    .command("delete")
    .description("delete a pool")
    .argument("<pool>")
    .addOption(output().hideHelp())
    .action((pool_name, flags, command) =>
      withSession(command, "read", async ({ api }) => {
        const pool = await api.call("GET /api/v2/pools/{pool_name}", { params: { pool_name } });
        await api.call("DELETE /api/v2/pools/{pool_name}", { params: { pool_name } });
        if (flags.output === "table") say(`Pool ${pool_name} deleted`);
        else await printRecords([rowOf(pool)], flags.output);
      }),
    );

  pools
    .command("import")
    .description("import a JSON file")
    .argument("<file>")
    .action(async (file, _, command) => {
      const body = { text: await readInput(file) };
      await withSession(command, "write", async ({ api }) =>
        reportImport(await api.call("POST /api/millrace/pools/import", { body })),
      );
    });

  pools
    .command("export")
    .description("write every pool as JSON")
    .argument("<file>")
    .action((file, _, command) =>
      withSession(command, "stored", async ({ api }) =>
        writeExport(file, (await api.call("GET /api/millrace/pools/export")).text),
      ),
    );
}

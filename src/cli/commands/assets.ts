import type { Command } from "@commander-js/extra-typings";
import type { Client, ResultOf } from "../../api/client.js";
import { Refusal } from "../../model/errors.js";
import { didYouMean } from "../../model/suggest.js";
import { startRun } from "../runs.js";
import { everyPage, withSession } from "../session.js";
import { printRecords, withColumns } from "../terminal/records.js";
import { columns, output, UsageError } from "../usage.js";

type Asset = ResultOf<"GET /api/v2/assets/{asset_id}">;

const allAssets = (api: Client): Promise<Asset[]> =>
  everyPage(async (query) => (await api.call("GET /api/v2/assets", { query })).assets);

async function findAsset(api: Client, { name, uri }: { name?: string; uri?: string }): Promise<Asset> {
  const wanted = uri ?? name;
  if (wanted === undefined) throw new UsageError("Say which asset, with --name or --uri.");
  const assets = await allAssets(api);
  const [found, another] = assets.filter(
    (asset) => asset.name === (name ?? asset.name) && asset.uri === (uri ?? asset.uri),
  );
  if (another) throw new Refusal("conflict", `Several assets are called "${name}". Name one with --uri.`);
  if (found) return found;
  const known = assets.map((asset) => (uri ? asset.uri : asset.name));
  throw new Refusal("not_found", `There is no asset "${wanted}".${didYouMean(wanted, known)}`);
}

const aboutAsset = (assets: Command, name: string) =>
  assets
    .command(name)
    .option("--name <name>", "the asset's name")
    .option("--uri <uri>", "the asset's URI")
    .addOption(output());

export function addAssets(assets: Command): void {
  assets
    .command("list")
    .description("list the assets that DAGs produce or consume")
    .addOption(columns())
    .addOption(output())
    .action((flags, command) =>
      withSession(command, "dags", async ({ api }) =>
        printRecords(
          withColumns(await allAssets(api), flags.columns ?? ["name", "uri", "group", "extra"]),
          flags.output,
        ),
      ),
    );

  aboutAsset(assets, "details")
    .description("show an asset with its producers, consumers and last event")
    .action((flags, command) =>
      withSession(command, "dags", async ({ api }) => printRecords([await findAsset(api, flags)], flags.output)),
    );

  aboutAsset(assets, "materialize")
    .description("trigger the DAG that produces an asset")
    .option("--wait", "show its progress, and exit with 1 if it fails")
    .action((flags, command) =>
      withSession(command, "dags", async (session) => {
        const params = { asset_id: (await findAsset(session.api, flags)).id };
        await startRun(session, flags, () =>
          session.api.call("POST /api/v2/assets/{asset_id}/materialize", { params, body: {} }),
        );
      }),
    );
}

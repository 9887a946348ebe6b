import type { ReactNode } from "react";
import { useParams } from "react-router";
import { Loaded } from "../../components/feedback.js";
import { Page } from "../../components/page.js";
import { useApi } from "../../lib/api.js";
import { AssetActions } from "./actions.js";
import { Events } from "./events.js";
import { Lineage } from "./lineage.js";

export function AssetPage(): ReactNode {
  const query = useApi("GET /api/v2/assets/{asset_id}", { params: { asset_id: Number(useParams().assetId) } });
  const asset = query.data;
  return (
    <Page
      title={asset?.name ?? "Asset"}
      about={asset?.uri !== asset?.name && asset?.uri}
      actions={asset && <AssetActions asset={asset} />}
    >
      <Loaded query={query}>
        {({ id }) => (
          <>
            <Lineage assetId={id} />
            <Events key={id} assetId={id} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

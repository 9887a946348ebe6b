import { Box as BoxIcon, Workflow } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "react-router";
import { Diagram } from "../../components/diagram.js";
import { Empty, Loaded } from "../../components/feedback.js";
import { Time } from "../../components/time.js";
import { type ResultOf, useApi } from "../../lib/api.js";
import { plural } from "../../lib/format.js";
import type { Box, Shape } from "../../lib/layout.js";
import { dagPath } from "../../lib/paths.js";
import type { Asset } from "../../lib/shapes.js";
import { dagsOf } from "./actions.js";

/** No DAG's id has a space. */
const nodeIdOf = (assetId: number): string => `asset ${assetId}`;

/** With `around`, only what leads to that node and what follows from it. */
function shapeOf(assets: Asset[], around?: string): Shape {
  const edges = assets.flatMap(({ id, producing_tasks, scheduled_dags }) => [
    ...dagsOf(producing_tasks).map((dagId): [string, string] => [dagId, nodeIdOf(id)]),
    ...dagsOf(scheduled_dags).map((dagId): [string, string] => [nodeIdOf(id), dagId]),
  ]);
  function reached(start: string, from: 0 | 1, to: 0 | 1): Set<string> {
    const [found, leaving] = [new Set([start]), Map.groupBy(edges, (edge) => edge[from])];
    for (const id of found) for (const edge of leaving.get(id) ?? []) found.add(edge[to]);
    return found;
  }
  const ids = new Set(around ? [...reached(around, 0, 1), ...reached(around, 1, 0)] : edges.flat());
  const names = new Map(assets.map(({ id, name }) => [nodeIdOf(id), name]));
  return {
    direction: "RIGHT",
    nodes: [...ids].map((id) => ({ id, label: names.get(id) ?? id })),
    edges: edges.filter((edge) => edge.every((id) => ids.has(id))),
  };
}

function LineageGraph({
  assets,
  queued,
  selected,
}: ResultOf<"GET /api/millrace/lineage"> & { selected?: string }): ReactNode {
  const byNode = new Map(assets.map((asset) => [nodeIdOf(asset.id), asset]));
  function node(id: string, box: Box): ReactNode {
    const asset = byNode.get(id);
    const waiting = queued.reduce((sum, { dag_id, count }) => sum + (dag_id === id ? count : 0), 0);
    const updated = asset?.last_asset_event.timestamp;
    return (
      <Link
        key={id}
        to={asset ? `/assets/${asset.id}` : dagPath(id)}
        className={asset ? "node asset" : "node"}
        style={box}
        title={asset?.uri ?? id}
        aria-current={id === selected || undefined}
        draggable={false}
      >
        {asset ? <BoxIcon /> : <Workflow />}
        <strong className="clip">{asset?.name ?? id}</strong>
        {asset && <small>{updated ? <Time value={updated} relative /> : "No event yet"}</small>}
        {!asset && <small>{waiting > 0 ? `${plural(waiting, "event")} waiting` : "DAG"}</small>}
      </Link>
    );
  }
  return <Diagram label="Lineage" shape={shapeOf(assets, selected)} selected={selected} node={node} />;
}

export function Lineage({ assetId }: { assetId?: number }): ReactNode {
  const query = useApi("GET /api/millrace/lineage", {});
  return (
    <div className="card lineage" data-whole={assetId === undefined}>
      <Loaded query={query}>
        {(lineage) =>
          lineage.assets.length === 0 ? (
            <Empty title="No assets yet" />
          ) : (
            <LineageGraph {...lineage} selected={assetId === undefined ? undefined : nodeIdOf(assetId)} />
          )
        }
      </Loaded>
    </div>
  );
}

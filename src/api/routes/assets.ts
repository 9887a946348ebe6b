import { z } from "zod";
import type { AssetExpression } from "../../model/dag.js";
import { Refusal } from "../../model/errors.js";
import { may } from "../../services/access/permissions.js";
import { storedValueOf } from "../../store/rows.js";
import {
  ASSET_EVENT_ORDER,
  type AssetEventRow,
  type AssetRow,
  listAssetEvents,
  queuedEvents,
  readAssets,
  runsStartedBy,
} from "../../store/views/assets.js";
import { readDags } from "../../store/views/dags.js";
import { runsByKey } from "../../store/views/runs.js";
import { loadGraphs } from "../../store/views/versions.js";
import { forbidden, notFound } from "../errors.js";
import {
  collection,
  dateRanges,
  flag,
  integer,
  iso,
  maybeInteger,
  maybeIso,
  maybeText,
  maybeTime,
  nothing,
  object,
  onByDefault,
  optionalInteger,
  optionalWords,
  pageFrom,
  paging,
  rangeOf,
  searches,
  searchOf,
  smallInteger,
  text,
  time,
  unsupported,
  wordList,
} from "../fields.js";
import { demand } from "../guard.js";
import { rawJson } from "../json.js";
import { groupBy, matches, paginate, passes, type Sorters } from "../lists.js";
import { readableDagIds, requireRun } from "../lookup.js";
import { type Call, route } from "../route.js";
import { DagRun, showRun } from "../shapes/run.js";
import { valueText } from "../shapes/value.js";
import { TRIGGER_FIELDS, trigger } from "../triggering.js";

/** A DAG that consumes an asset or, with `taskId`, produces it. */
interface Use {
  uri: string;
  dagId: string;
  taskId?: string;
  since: number;
}
type Known = AssetRow & { uses: Use[]; readable: Use[] };

const urisIn = (expression: AssetExpression | undefined): string[] =>
  typeof expression === "object" ? Object.values(expression).flat().flatMap(urisIn) : expression ? [expression] : [];

/** With grants, only the assets that a readable DAG uses. */
async function knownAssets({ platform: { database }, principal }: Call): Promise<Known[]> {
  const dags = (await readDags(database)).filter(({ stale, version }) => !stale && version.summary.assets.length > 0);
  const graph = await loadGraphs(
    database,
    dags.map(({ version }) => version.id),
  );
  const all = dags.flatMap(({ id: dagId, version: { id, summary, createdAt: since } }): Use[] => [
    ...[...new Set(urisIn(summary.consumes))].map((uri) => ({ uri, dagId, since })),
    ...[...graph(id).tasks.values()].flatMap((task) =>
      task.produces.map((uri) => ({ uri, dagId, taskId: task.id, since })),
    ),
  ]);
  const usesOf = groupBy(all, ({ uri }) => uri);
  return (await readAssets(database)).flatMap((asset) => {
    const uses = usesOf.get(asset.uri) ?? [];
    const readable = uses.filter(({ dagId }) => may(principal, "read", dagId));
    return principal.grants && readable.length === 0 ? [] : { ...asset, uses, readable };
  });
}

async function requireAsset(call: Call, id: number): Promise<Known> {
  const asset = (await knownAssets(call)).find((known) => known.id === id);
  if (!asset) throw notFound(`There is no asset ${id}.`);
  return asset;
}

const Reference = z.object({ dag_id: text, created_at: time, updated_at: time });
const none = z.array(z.unknown()).max(0);
const Asset = z
  .object({
    id: integer,
    name: text,
    uri: text,
    group: text,
    extra: object,
    created_at: time,
    updated_at: time,
    scheduled_dags: z.array(Reference),
    producing_tasks: z.array(Reference.extend({ task_id: text })),
    consuming_tasks: none,
    aliases: none,
    watchers: none,
    last_asset_event: z.object({ id: maybeInteger, timestamp: maybeTime }),
    can_post_event: flag,
  })
  .meta({ id: "Asset" });

/** An event stands in for a producer and starts the consumers, so one must be able to do either. */
function mayPost({ principal }: Call, { uses }: Known): boolean {
  const writable = ({ dagId }: Use): boolean => may(principal, "write", dagId);
  return (
    may(principal, "write") &&
    (uses.some((use) => use.taskId && writable(use)) ||
      (uses.every((use) => use.taskId || writable(use)) && uses.some(writable)))
  );
}

function showAsset(call: Call, asset: Known): z.output<typeof Asset> {
  const reference = ({ dagId, since }: Use): z.output<typeof Reference> => ({
    dag_id: dagId,
    created_at: iso(since),
    updated_at: iso(since),
  });
  return {
    id: asset.id,
    name: asset.name,
    uri: asset.uri,
    group: asset.group_name,
    extra: {},
    created_at: iso(asset.created_at),
    updated_at: iso(asset.created_at),
    scheduled_dags: asset.readable.filter(({ taskId }) => !taskId).map(reference),
    producing_tasks: asset.readable.flatMap((use) => (use.taskId ? { ...reference(use), task_id: use.taskId } : [])),
    consuming_tasks: [],
    aliases: [],
    watchers: [],
    last_asset_event: { id: asset.last_event_id, timestamp: maybeIso(asset.last_event_at) },
    can_post_event: mayPost(call, asset),
  };
}

const AssetEvent = z
  .object({
    id: integer,
    asset_id: integer,
    uri: text,
    name: text,
    group: text,
    extra: object.describe("The payload. One that is not an object is given as `value`."),
    source_dag_id: maybeText,
    source_run_id: maybeText,
    source_task_id: maybeText,
    source_map_index: integer,
    timestamp: time,
    created_dagruns: z.array(
      z.object({
        run_id: text,
        dag_id: text,
        state: text,
        logical_date: maybeTime,
        start_date: time,
        end_date: maybeTime,
        data_interval_start: maybeTime,
        data_interval_end: maybeTime,
        partition_key: nothing,
        triggering: flag,
      }),
    ),
  })
  .meta({ id: "AssetEvent" });
const AssetEvents = collection("asset_events", AssetEvent);

async function showEvents(
  { platform: { database }, principal }: Call,
  assets: Known[],
  events: AssetEventRow[],
): Promise<z.output<typeof AssetEvent>[]> {
  const byUri = new Map(assets.map((asset) => [asset.uri, asset]));
  const deliveries = await runsStartedBy(
    database,
    events.map(({ id }) => id),
  );
  const runs = await runsByKey(
    database,
    deliveries.map(({ run_key }) => run_key),
  );
  const startedBy = groupBy(deliveries, ({ event_id }) => event_id);
  const show = async (event: AssetEventRow): Promise<z.output<typeof AssetEvent>> => {
    const asset = byUri.get(event.uri) as Known;
    const value = storedValueOf({ ...event, sealed: null });
    const payload = value ? await valueText(value) : "{}";
    const source = may(principal, "read", event.source_dag_id ?? undefined) ? event : undefined;
    const started = (startedBy.get(event.id) ?? []).flatMap(({ run_key }) => runs.get(run_key) ?? []);
    return {
      id: event.id,
      asset_id: asset.id,
      uri: asset.uri,
      name: asset.name,
      group: asset.group_name,
      extra: rawJson(payload.startsWith("{") ? payload : `{"value":${payload}}`),
      source_dag_id: source?.source_dag_id ?? null,
      source_run_id: source?.source_run_id ?? null,
      source_task_id: source?.source_task_id ?? null,
      source_map_index: source?.source_map_index ?? -1,
      timestamp: iso(event.at),
      created_dagruns: started
        .filter((run) => may(principal, "read", run.dagId))
        .map((run) => ({
          run_id: run.runId,
          dag_id: run.dagId,
          state: run.state,
          logical_date: maybeIso(run.logicalDate),
          start_date: iso(run.startedAt ?? run.queuedAt),
          end_date: maybeIso(run.endedAt),
          data_interval_start: maybeIso(run.interval?.start),
          data_interval_end: maybeIso(run.interval?.end),
          partition_key: null,
          triggering: true,
        })),
    };
  };
  return Promise.all(events.map(show));
}

const SORTERS = {
  id: (asset) => asset.id,
  name: (asset) => asset.name,
  uri: (asset) => asset.uri,
  created_at: (asset) => asset.created_at,
  updated_at: (asset) => asset.created_at,
  last_asset_event_timestamp: (asset) => asset.last_event_at,
} satisfies Sorters<Known, string>;

export const routes = [
  route("GET /api/v2/assets", {
    name: "get_assets",
    summary: "List assets",
    access: "read",
    query: { ...paging(SORTERS), ...searches("name", "uri"), dag_ids: wordList, only_active: onByDefault },
    response: collection("assets", Asset),
    async handle(call) {
      const { query } = call;
      const dagIds = query.dag_ids?.flatMap((ids) => ids.split(","));
      const assets = (await knownAssets(call)).filter(
        ({ name, uri, readable }) =>
          matches(name, searchOf(query, "name")) &&
          matches(uri, searchOf(query, "uri")) &&
          (!(query.only_active || dagIds) || readable.some(({ dagId }) => passes(dagIds, dagId))),
      );
      const { items, total } = paginate(assets, SORTERS, pageFrom(query, "id"));
      return { assets: items.map((asset) => showAsset(call, asset)), total_entries: total };
    },
  }),
  route("GET /api/v2/assets/events", {
    name: "get_asset_events",
    summary: "List asset events",
    access: "read",
    query: {
      ...paging(ASSET_EVENT_ORDER),
      ...searches("name"),
      ...dateRanges("timestamp"),
      asset_id: optionalInteger,
      source_dag_id: optionalWords,
      source_task_id: optionalWords,
      source_run_id: optionalWords,
      source_map_index: optionalInteger,
    },
    response: AssetEvents,
    async handle(call) {
      const { query } = call;
      const { source_dag_id, source_task_id, source_run_id, source_map_index } = query;
      const source = { source_dag_id, source_task_id, source_run_id, source_map_index };
      const page = pageFrom(query, "timestamp");
      const bySource =
        Object.values(source).some((part) => part !== undefined) ||
        page.order.some(({ by }) => by.startsWith("source"));
      const assets = await knownAssets(call);
      const wanted = assets.filter(
        ({ id, name }) => passes(query.asset_id, id) && matches(name, searchOf(query, "name")),
      );
      const filter = {
        uris: call.principal.grants || wanted.length < assets.length ? wanted.map(({ uri }) => uri) : undefined,
        source,
        sourceDagIds: bySource ? await readableDagIds(call) : undefined,
        at: rangeOf(query, "timestamp"),
      };
      const { items, total } = await listAssetEvents(call.platform.database, filter, page);
      return { asset_events: await showEvents(call, assets, items), total_entries: total };
    },
  }),
  route("POST /api/v2/assets/events", {
    name: "create_asset_event",
    summary: "Post an event, which starts the asset's consumers",
    access: "write",
    body: z.strictObject({
      asset_id: smallInteger,
      extra: object.optional(),
      partition_key: unsupported,
      access_control: unsupported,
    }),
    response: AssetEvent,
    async handle(call) {
      const asset = await requireAsset(call, call.body.asset_id);
      if (!mayPost(call, asset))
        throw forbidden("Posting an event needs write access to a producer of the asset, or to all its consumers.");
      const value = call.body.extra ? await call.source("extra") : null;
      const { id, uri, at } = await call.platform.submit("postAssetEvent", {
        uri: asset.uri,
        payload: value ? { encoding: "json", text: value } : null,
      });
      call.audit({ extra: { asset_id: asset.id, uri } });
      const source = { source_dag_id: null, source_run_id: null, source_task_id: null, source_map_index: null };
      return (await showEvents(call, [asset], [{ id, uri, at, encoding: "json", value, ...source }]))[0] as z.output<
        typeof AssetEvent
      >;
    },
  }),
  route("GET /api/v2/assets/{asset_id}", {
    name: "get_asset",
    summary: "Get an asset",
    access: "read",
    response: Asset,
    handle: async (call) => showAsset(call, await requireAsset(call, call.params.asset_id)),
  }),
  route("POST /api/v2/assets/{asset_id}/materialize", {
    name: "materialize_asset",
    summary: "Trigger the DAG that produces an asset",
    access: "write",
    body: z.strictObject(TRIGGER_FIELDS).nullish(),
    response: DagRun,
    async handle(call) {
      const { name, uses, readable } = await requireAsset(call, call.params.asset_id);
      const [dagId, ...others] = new Set(uses.flatMap((use) => (use.taskId ? use.dagId : [])));
      if (dagId === undefined) throw notFound(`No DAG produces the asset "${name}".`);
      if (others.length > 0)
        throw new Refusal("conflict", `Several DAGs produce the asset "${name}". Trigger one of them.`);
      if (!readable.some((use) => use.dagId === dagId))
        throw forbidden(`You may not change the DAG that produces "${name}".`);
      demand(call.principal, "write", dagId);
      return showRun(call.platform.database, await trigger(call, dagId, call.body ?? {}));
    },
  }),
  route("GET /api/v2/dags/{dag_id}/dagRuns/{dag_run_id}/upstreamAssetEvents", {
    name: "get_upstream_asset_events",
    summary: "List the asset events that started a run",
    access: "read",
    query: paging(ASSET_EVENT_ORDER),
    response: AssetEvents,
    async handle(call) {
      const { key } = await requireRun(call, call.params);
      const assets = await knownAssets(call);
      const filter = { runKey: key, uris: call.principal.grants ? assets.map(({ uri }) => uri) : undefined };
      const { items, total } = await listAssetEvents(call.platform.database, filter, pageFrom(call.query, "id"));
      return { asset_events: await showEvents(call, assets, items), total_entries: total };
    },
  }),
  route("GET /api/millrace/lineage", {
    name: "get_lineage",
    summary: "Get every asset with its producers and consumers, and the events that wait for a consumer's next run",
    access: "read",
    response: z.object({
      assets: z.array(Asset),
      queued: z.array(z.object({ dag_id: text, uri: text, count: integer, since: time })),
    }),
    async handle(call) {
      const assets = (await knownAssets(call)).filter(({ readable }) => readable.length > 0);
      const queued = (await queuedEvents(call.platform.database)).filter(({ dag_id }) =>
        may(call.principal, "read", dag_id),
      );
      return {
        assets: assets.map((asset) => showAsset(call, asset)),
        queued: queued.map(({ at, ...rest }) => ({ ...rest, since: iso(at) })),
      };
    },
  }),
];

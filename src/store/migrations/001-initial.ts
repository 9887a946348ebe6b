import type { Ddl } from "./ddl.js";

const INSTANCE = "run_key bigint not null, task_id text not null, map_index integer not null";
const TRY = `${INSTANCE}, state text not null, try_number integer not null, version_id integer not null,
  started_at bigint, ended_at bigint, error text, details text`;
const VALUE = "encoding text, value text, sealed text";

export const initial = ({ generatedKey, bytes, clustered }: Ddl): string[] => [
  `create table lease (id integer primary key, epoch bigint not null, beat bigint not null, beat_at bigint not null,
    host text, pid integer)`,
  "insert into lease (id, epoch, beat, beat_at) values (1, 0, 0, 0), (2, 0, 0, 0)",
  `create table commands (id ${generatedKey}, name text not null, input text not null, reply text,
    created_at bigint not null)`,
  `create table attempts (token text primary key, kind text not null, queue text not null, priority integer not null,
    callback_id bigint, launch text not null, worker text, beat integer not null default 0, cancel text, details text,
    outcome text, timeout_ms bigint not null default 0)`,
  `create table processes (name text primary key, kind text not null, host text not null, pid integer not null,
    beat_at bigint not null, slots text, running integer not null, draining integer not null)`,
  "create table counters (id integer primary key, value text not null)",

  `create table versions (id integer primary key, dag_id text not null, number integer not null, bundle text not null,
    created_at bigint not null, summary text not null, graph text not null)`,
  "create unique index versions_by_dag on versions (dag_id, number)",
  `create table dags (id text primary key, version_id integer not null, paused integer not null, stale integer not null,
    scheduled_since bigint not null, last_interval text, next_tick text)`,

  `create table runs (key bigint primary key, dag_id text not null, run_id text not null, version_id integer not null,
    type text not null, state text not null, logical_date bigint, interval_start bigint, interval_end bigint,
    run_after bigint not null, queued_at bigint not null, started_at bigint, ended_at bigint,
    triggered_by text not null, user_name text, backfill_id integer, verdict text, deadline_at bigint,
    late integer not null, "partition" text, error text, note text, conf text not null, ${VALUE}) ${clustered}`,
  "create unique index runs_by_id on runs (dag_id, run_id)",
  "create index runs_by_date on runs (dag_id, coalesce(logical_date, run_after))",
  "create index runs_by_end on runs (ended_at)",
  "create index runs_by_dag on runs (dag_id, key)",
  "create index early_runs on runs (run_after) where ended_at < run_after",
  "create index failed_runs on runs (key) where state = 'failed'",

  `create table instances (${TRY}, tries_before integer not null, token text, first_started_at bigint, wake_at bigint,
    payload text, resumed integer not null, result text, skips text, reason text, marked integer not null, note text,
    primary key (run_key, task_id, map_index)) ${clustered}`,
  "create index failed_instances on instances (run_key, task_id, map_index) where state = 'failed'",
  "create index marked_instances on instances (ended_at) where marked = 1",
  "create index awaiting_instances on instances (run_key, task_id, map_index) where state = 'awaiting_input'",
  `create table tries (${TRY}, primary key (run_key, task_id, map_index, try_number)) ${clustered}`,
  `create table xcoms (${INSTANCE}, key text not null, at bigint not null, ${VALUE},
    primary key (run_key, task_id, map_index, key))`,

  "create table pools (name text primary key, slots integer not null, description text, include_deferred integer not null)",
  "insert into pools values ('default_pool', -1, 'Default pool', 0)",
  `create table backfills (id integer primary key, dag_id text not null, from_date bigint not null,
    to_date bigint not null, backwards integer not null, reprocess text not null, max_active_runs integer not null,
    conf text not null, user_name text, paused integer not null, cancelled integer not null, cursor_date bigint,
    exhausted integer not null, created integer not null, skipped integer not null, skipped_live integer not null,
    created_at bigint not null, completed_at bigint)`,

  `create table assets (id ${generatedKey}, uri text not null unique, name text not null, group_name text not null,
    created_at bigint not null)`,
  `create table asset_events (id bigint primary key, uri text not null, at bigint not null, source_dag_id text,
    source_run_id text, source_task_id text, source_map_index integer, "partition" text, ${VALUE})`,
  "create index asset_events_by_uri on asset_events (uri, id)",
  `create table deliveries (event_id bigint not null, dag_id text not null, uri text not null, run_key bigint,
    primary key (event_id, dag_id)) ${clustered}`,
  "create index deliveries_by_run on deliveries (run_key)",
  `create table callbacks (id bigint primary key, dag_id text not null, run_key bigint, state text not null,
    record text not null)`,
  "create index callbacks_by_run on callbacks (run_key)",
  "create index callbacks_by_state on callbacks (state)",
  `create table discards (kind text not null, id bigint not null, primary key (kind, id)) ${clustered}`,

  `create table kept_values (scope text not null, key text not null, run_key bigint, expires_at bigint, ${VALUE},
    primary key (scope, key))`,
  "create index kept_values_by_run on kept_values (run_key)",

  `create table dag_files (id ${generatedKey}, file text not null unique, dependencies text not null,
    fingerprint text not null, error text, parsed_at bigint not null, parse_ms integer not null)`,
  `create table bundle_files (bundle text not null, kind text not null, path text not null, content ${bytes} not null,
    primary key (bundle, kind, path))`,

  "create table variables (key text primary key, sealed text not null, description text)",
  "create table connections (id text primary key, type text not null, description text, sealed text not null)",

  `create table tallies (hour integer not null, kind text not null, dag_id text not null, subject text not null,
    state text not null, count integer not null, primary key (kind, hour, dag_id, subject, state)) ${clustered}`,

  `create table users (username text primary key, password_hash text, identity text unique, role text not null,
    grants text, created_at bigint not null)`,
  `create table tokens (id ${generatedKey}, hash text not null unique, kind text not null, username text not null,
    name text, created_at bigint not null, expires_at bigint)`,
  "create index tokens_by_expiry on tokens (expires_at)",
  `create table audit (id ${generatedKey}, at bigint not null, event text not null, owner text, dag_id text,
    run_id text, task_id text, map_index integer, extra text)`,
  "create index audit_by_dag on audit (dag_id, id)",
];

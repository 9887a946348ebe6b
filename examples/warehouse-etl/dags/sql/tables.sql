-- Valid on SQLite and on PostgreSQL.
create table if not exists staged_transactions (
  day date not null,
  id bigint,
  customer_id integer,
  amount_cents bigint,
  created_at timestamptz
);
create index if not exists staged_transactions_by_day on staged_transactions (day);

create table if not exists fact_transactions (
  day date not null,
  id bigint primary key,
  customer_id integer not null,
  amount_cents bigint not null,
  created_at timestamptz not null
);
create index if not exists fact_transactions_by_day on fact_transactions (day);

create table if not exists etl_loads (
  day date primary key,
  run_id text not null,
  row_count integer not null,
  total_cents bigint not null,
  loaded_at timestamptz not null
);

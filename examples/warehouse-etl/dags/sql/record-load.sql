insert into etl_loads (day, run_id, row_count, total_cents, loaded_at)
select :day, :runId, count(*), coalesce(sum(amount_cents), 0), :now
from fact_transactions
where day = :day
on conflict (day) do update
set run_id = excluded.run_id,
    row_count = excluded.row_count,
    total_cents = excluded.total_cents,
    loaded_at = excluded.loaded_at
returning day, row_count, total_cents;

create or replace temp view typed_orders as
select
  batch,
  try_cast(order_id as bigint) as order_id,
  nullif(lower(trim(customer)), '') as customer,
  nullif(trim(product), '') as product,
  try_cast(quantity as integer) as quantity,
  try_cast(unit_price as decimal(12, 2)) as unit_price,
  try_cast(ordered_at as timestamptz) as ordered_at,
  bronze_orders as original
from bronze_orders;

create or replace temp view judged_orders as
select *, case
  when order_id is null or customer is null or product is null or ordered_at is null then 'incomplete'
  when quantity is null or quantity <= 0 then 'bad quantity'
  when unit_price is null or unit_price < 0 then 'bad price'
end as fault
from typed_orders;

create or replace table silver_rejects as
select fault, unnest(original) from judged_orders where fault is not null;

-- Of an order that arrived more than once, the latest counts.
create or replace table silver_orders as
select * exclude (batch, original, fault)
from judged_orders
where fault is null
qualify row_number() over (partition by order_id order by batch desc, ordered_at desc) = 1;

-- Orders as they arrived: all text, nothing rejected.
create table if not exists bronze_orders (
  batch date not null,
  order_id text,
  customer text,
  product text,
  quantity text,
  unit_price text,
  ordered_at text
);

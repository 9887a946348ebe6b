create or replace table gold_daily_sales as
select ordered_at::date as day, count(*) as orders, sum(quantity * unit_price) as revenue
from silver_orders
group by day;

create or replace table gold_top_customers as
select customer, count(*) as orders, sum(quantity * unit_price) as revenue
from silver_orders
group by customer
order by revenue desc, customer
limit :customers;

select * from gold_daily_sales order by day desc limit 7;

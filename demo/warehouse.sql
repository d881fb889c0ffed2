-- The copy, with three planted faults: order 102 lost its cents, 103 has an old status, and 105 never arrived.
create table dim_customer (customer_id integer primary key, name varchar(40), country char(2));
insert into dim_customer values
    (1, 'Ada Novak', 'CZ'), (2, 'Björn Ek', 'SE'), (3, 'Chloé Roux', 'FR'), (4, 'Dag Moen', 'NO');

create table fact_orders (
    order_id integer primary key, customer_id integer, day date, status varchar(12), amount decimal(10, 2)
);
insert into fact_orders values
    (101, 1, '2025-01-14', 'paid', 19.99),
    (102, 2, '2025-01-14', 'paid', 250.00),
    (103, 3, '2025-01-14', 'paid', 42.25),
    (104, 1, '2025-01-15', 'paid', 7.45),
    (106, 2, '2025-01-15', 'paid', 64.95);

-- Eleven weeks of payments. On the last day, those from the app arrive in cents.
create table payments as
with digits as (select 0 as n union all select 1 union all select 2 union all select 3 union all select 4),
numbers as (
    select a.n + 5 * (b.n + 5 * (c.n + 5 * (d.n + 5 * (e.n + 5 * f.n)))) as id
    from digits a, digits b, digits c, digits d, digits e, digits f
)
select id, cast(date '2025-01-14' - interval (floor(id / 200)) day as date) as day,
    case id % 3 when 0 then 'app' when 1 then 'shop' else 'web' end as channel,
    cast((2000 + id * 6173 % 4999) / if(id < 200 and id % 3 = 0, 1, 100) as decimal(10, 2)) as amount
from numbers where id * id % 1009 % (15 + floor(id / 200) % 7) > 0;

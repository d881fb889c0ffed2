-- The source. This script runs unchanged on PostgreSQL, MariaDB, SQLite and DuckDB. The people are invented.
create table customers (id integer primary key, name varchar(40), country char(2));
insert into customers values
    (1, 'Ada Novak', 'CZ'), (2, 'Björn Ek', 'SE'), (3, 'Chloé Roux', 'FR'), (4, 'Dag Moen', 'NO');

create table orders (id integer primary key, customer_id integer, day date, status varchar(12), total decimal(10, 2));
insert into orders values
    (101, 1, '2025-01-14', 'paid', 19.99),
    (102, 2, '2025-01-14', 'paid', 250.75),
    (103, 3, '2025-01-14', 'refunded', 42.25),
    (104, 1, '2025-01-15', 'paid', 7.45),
    (105, 4, '2025-01-15', 'open', 118.65),
    (106, 2, '2025-01-15', 'paid', 64.95);

-- The mart has two good nights of payouts. The load of the third has lost an amount.
create table mart_payouts (id integer primary key, day date, seller varchar(20), amount decimal(10, 2));
insert into mart_payouts values (1, '2025-01-12', 'Ada', 120.50), (2, '2025-01-13', 'Ada', 98.25);

create table staged_payouts (id integer, day date, seller varchar(20), amount decimal(10, 2));
insert into staged_payouts values (3, '2025-01-14', 'Ada', 101.75), (4, '2025-01-14', 'Dag', null);

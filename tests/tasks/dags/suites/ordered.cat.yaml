Data sources:
  - Name: inline
    Provider: Postgres@1
    Connection string: Host=127.0.0.1;Database=%SHOP_DATABASE%;Username=postgres;Password=%SHOP_PASSWORD%
  - Name: typed out
    Provider: MySql@1
    Connection string: Server=127.0.0.1;Uid=nobody;Pwd=typed-in-the-file

Threads: 1
Output: ["results/{{ dag.dag_id }}.json"]
Defaults: {Suite: Night, Expectation: set is not empty, Data source: inline}

Tests:
  - {Name: arrived, Wait: true, Query: "select 1 from orders where day = '{{ ds }}'", Timeout: 200, Data source: inline}
  - {Name: third, Order: 3, Data source: lake, Query: select 1}
  - {Name: first, Order: 1, Query: select 1 where false, Tags: red}
  - {Name: second, Order: 2, Query: select 1 from pg_sleep(1)}
  - {Name: refused, Suite: Day, Data source: typed out, Query: select 1, Tags: red}

Data sources:
  - Name: shop
    Provider: Postgres@1
    Connection string: Host=127.0.0.1;Username=postgres;Password=%SHORT_PASSWORD%;Database=%SHORT_DATABASE%

Tests:
  - Name: variable
    Data source: shop
    Query: select id from orders where status = '%SHORT_STATUS%' and day < '{{ ds }}'
    Second data source: sqlite
    Second query: select 2
    Expectation: sets match

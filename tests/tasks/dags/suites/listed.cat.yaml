Queries:
  - {Name: statuses, Data source: shop, Query: "values ('paid'), ('lost')"}

Get list of tests from:
  - Data source: shop
    Query: >
      select 'from a table' as name, 'shop' as data_source, 'select ''{' || '{ ds }}''' as query,
      'select ''2025-01-15''' as second_query, 'sets match' as expectation

Tests:
  - Name: Some orders are %COLUMN1%
    Metadata: statuses
    Data source: shop
    Query: select 1 from orders where status = '%COLUMN1%'
    Expectation: set is not empty
  - Name: split
    Partitions: 2
    Data source: shop
    Query: select id from orders
    Second query: select id from orders
    Expectation: sets match
    Key: id

Output: results/listed.xml

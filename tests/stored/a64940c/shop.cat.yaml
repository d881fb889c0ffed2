# Every kind of entry, each with a namesake, since a namesake's task id is made of all its properties.
Defaults: {Data source: sqlite, Mask columns: secret, Maximum errors logged: 3}
Queries: [{Name: two, Data source: sqlite, Query: select 1 n union select 2}]
Get list of tests from:
  - &list {Data source: sqlite, Query: "select 'listed' Name, 'select 1 secret' Query, 'set is empty' Expectation"}
  - *list
Tests:
  - {Name: ready, Suite: Orders, Wait: true, Query: "select 1 secret where '%STORED_REGION%' = 'eu'"}
  - {Name: same, Suite: Orders, Order: 1, Query: select 1 secret where 0, Expectation: set is empty}
  - {Name: same, Suite: Orders, Order: 2, Sql: "select 1 secret, 2 b", Mask columns: b, Expectation: set is empty}
  - {Name: "row %N%", Metadata: two, Query: "select %N% secret", Expectation: set is not empty}
  - Name: split
    Partitions: 2
    Key: id
    Query: select * from stored_a
    Second query: select * from stored_b
    Expectation: sets match
    Log number of errors: true
Tables:
  - {Table: stored_a, Checks: [{Not null: id}]}
  - {Table: stored_a, Where: id > 1, Mask columns: v, Hook params: {}, Checks: [{Unique: v}, {Row count: 1}]}
Reconcile:
  - {Name: copy, Tables: stored_a, Overrides: {stored_a: {Second table: stored_b}}}
  - {Name: copy, Tables: stored_b, First where: id > 0, Where: id < 9, Mask columns: v, First schema: main}

Defaults: {Data source: postgres, Owner: night shift, Mask columns: secret, Maximum errors logged: 4}
Output: "%NET_OUTPUTS%/{{ params.way }}.json"
Queries: [{Name: sizes, Data source: postgres, Query: "values (1), (2)"}]
Get list of tests from:
  Data source: postgres
  Query: select 'listed' as name, 'table net_old.a' as query, 'set is empty' as expectation, 'warn' as severity

Tests:
  - {Name: ready, Suite: Orders, Wait: true, Query: table net_old.a}
  - {Name: plain, Suite: Orders, Order: 1, Query: table net_old.a limit 0, Expectation: set is empty, Tags: green}
  - {Name: red, Suite: Orders, Order: 2, Query: table net_old.a, Expectation: set is empty, Description: Never.}
  - {Name: broken, Query: table nowhere, Expectation: set is empty}
  - {Name: unset, Query: "select '%NET_UNSET%'", Expectation: set is not empty}
  - {Name: "id %COLUMN1%", Metadata: sizes, Query: "select id from net_new.a where id = %COLUMN1%", Expectation: set is empty}
  - Name: split
    Query: table net_old.a order by 1
    Second query: table net_new.a order by 1
    Expectation: sets match
    Key: id
    Partitions: 2
    Log number of errors: true

Tables:
  - {Table: net_new.a, Checks: [{Not null: id}, {Accepted values: {v: [a]}}, {Row count: 9}]}

Reconcile:
  - Name: copy
    First schema: net_old
    Second schema: net_new
    Description: The move.
    Overrides: {a: {Partitions: 2}}

Defaults: {Data source: postgres, Expectation: set is empty}
Output: ["%NET_OUTPUTS%/{{ task.task_id }}.json", {Database: postgres, Table: cut_short_results}]
Tests:
  - {Name: quick, Order: 1, Query: select 1 where false}
  - {Name: slow, Order: 2, Query: select pg_sleep(600), Tags: slow}
  - {Name: broken, Order: 2, Query: table nowhere, Tags: broken}

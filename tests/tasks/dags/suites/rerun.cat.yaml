Output: results/rerun.json
Defaults: {Data source: postgres, Expectation: set is not empty, Query: select 1}

Tests:
  - {Name: first, Order: 1}
  - {Name: second, Order: 2}

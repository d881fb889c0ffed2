Tests:
  - {Name: arrived, Wait: true, Data source: sqlite, Query: select 1}

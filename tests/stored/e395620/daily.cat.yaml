# Each kind of check that leaves notes in the history, and a failure that was accepted there.
Defaults: {Data source: sqlite}
Tables:
  - Table: stored_days
    Checks:
      - Columns: unchanged
      - Watch: {By: day, Day: 2025-01-30}
      - Measure: {Of: sum(n), Usual: true}
      - Row count: 1..
        Per: region
Tests:
  - {Name: known, Query: "select 'Žluť 🌳' as word", Expectation: set is empty}

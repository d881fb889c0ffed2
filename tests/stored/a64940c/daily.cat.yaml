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
      - Not checked: It is signed
Tests:
  - {Name: known, Query: "select 'Žluť 🌳' as word", Key: word, Expectation: set is empty}

Reconcile:
  - {Name: one table, First data source: postgres, First schema: reconciled, Second data source: mysql, Tables: r_large}

Output: results/reconciled.json

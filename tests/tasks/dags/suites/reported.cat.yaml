Output: results/reported-{{ ds }}.json

Tables:
  - {Table: orders, Data source: shop, Checks: [{Unique: id}, {Row count: 1, Severity: warn}]}

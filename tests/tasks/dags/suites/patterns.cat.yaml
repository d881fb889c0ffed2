Tables:
  - Table: '*ers'
    Data source: shop
    Checks:
      - Not null: '*_id'
      - Row count: ..5

Tests:
  - {Name: There are customers, Data source: shop, Query: select 1 from customers, Expectation: set is not empty}

Tables:
  - Table: fact_orders
    Data source: warehouse
    Where: day = '{{ ds }}'
    Checks:
      - References: {Columns: order_id, Table: orders, To: id, Data source: shop}
      - {Row count: 3, Severity: warn}
      - {Accepted values: {status: [open]}, Tags: strict}

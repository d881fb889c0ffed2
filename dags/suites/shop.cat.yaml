Data sources:
  - Name: here
    Provider: Yaml@1
    Connection string: shop.cat.yaml

Defaults:
  Maximum errors logged: 10

Queries:
  - Name: tables
    Data source: warehouse
    Query: select 'dim_customer' as table_name union all select 'fact_orders'

Tests:
  - Suite: Orders
    Name: Every order has a customer
    Data source: warehouse
    Query: select * from fact_orders where customer_id not in (select customer_id from dim_customer)
    Expectation: set is empty

  - Suite: Orders
    Name: Refunds are known
    Description: Finance subtracts refunds from revenue, so the warehouse must have every one.
    First data source: shop
    First query: select id, status from orders where status = 'refunded'
    Second data source: warehouse
    Second query: select order_id, status from fact_orders
    Expectation: second contains first
    Key: id
    Tags: finance

  - Suite: Customers
    Name: We sell to four countries
    First data source: here
    First query: /Countries
    Second data source: warehouse
    Second query: select distinct country from dim_customer
    Expectation: sets match
    Sort data: true

  - Suite: Tables
    Name: "%TABLE_NAME% is not empty"
    Metadata: tables
    Data source: warehouse
    Query: select 1 from %TABLE_NAME%
    Expectation: set is not empty

Tables:
  - Table: orders
    Data source: shop
    Checks:
      - Not null: [day, total]
      - Accepted values: {status: [open, paid, refunded]}
      - References: {Columns: customer_id, Table: dim_customer, Data source: warehouse}

Countries: [CZ, FR, NO, SE]

Data sources:
  - {Name: daily, Provider: Csv@2, Connection string: "days/{{ ds }}.csv"}

Queries:
  - {Name: databases, Data source: shop, Query: "values ('postgres'), ('template1')"}

Defaults: {Data source: shop, Expectation: sets match, Query: "values (1), (2)", Second query: "values (1), (2)"}

Tests:
  - {Name: arrived, Wait: true, Expectation: set is not empty, Data source: daily, Query: from "2025-01-15", Tags: file}
  - {Name: a, Order: 1}
  - {Name: b, Order: 1}
  - {Name: c, Order: 2}
  - {Name: d, Order: 2}
  - {Name: red, Suite: Other, Second query: values (1), Tags: red}
  - Name: each database
    Metadata: databases
    Expectation: set is not empty
    Query: select 1 where current_database() = '%COLUMN1%' and cardinality('{% raw %}{{1},{2}}{% endraw %}'::int[]) = 2
    Hook params: {database: "%COLUMN1%", options: -c application_name=literal-in-hook-params}

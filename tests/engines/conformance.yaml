# What the conformance suite needs to know about each engine, by the engine's name.
#   types:    for each family of test_conformance.py, the engine's types, with | between them
#   value:    a value of a type, from its text
#   values:   the same, for single types that need another way
#   series:   the numbers 1 to {n} as the column i, produced as they are read. By default, tables of digits are joined
#   slow:     a query that gives no row for minutes, and holds the number 424242
#   running:  how many queries that hold 424242 the server is running
#   broken:   an expression that breaks where i is 5000
#   many:     more rows than a test should wait for. The default is a billion
#   untyped:  true if only values have types, so that no key is known to be a number
#   only_inserts: true if the tables that can be made here take no UPDATE and no DELETE
#   integer, text, date, timestamp, one_row: the types of nullable columns, and the FROM of a query of one row
#   loose:    a type of text whose own = ignores letter case, if the usual one does not
#   bits:     a type for small numbers that is read in a way of its own
#   table:    what follows the columns in CREATE TABLE
#   nested:   pairs of equal values with parts, on the engine and on DuckDB, and a value that differs from both
#   odd_name: the end of a table's name, with the most awkward characters that the engine takes
#   view:     the kind that the catalog gives a view, or null if it lists none
#   digest:   for an emulator that lacks a function of the engine's hash of a row: the same hash in its own words
#   cannot:   for an emulator, whose entry adds to its engine's: the tests that it cannot show, each with the reason
defaults:
  odd_name: " it's"
  cannot: {}
  view: view
  values: {}
  value: cast({text} as {type})
  table: ""
  one_row: ""
  not_null: not null
  integer: integer
  text: varchar(40)
  broken: 1 / (i - 5000)
  nested: []

postgres:
  types: {integer: bigint, decimal: "numeric(38, 10)", double: float8, single: real, not finite: float8|real,
    boolean: boolean, text: text, padded: char(9), date: date, timestamp: timestamp|timestamptz, time: time, uuid: uuid,
    json: jsonb, binary: bytea}
  series: select generate_series(1, {n}) as i
  slow: select 424242 as i from pg_sleep(600)
  running: select count(*) from pg_stat_activity where state = 'active' and query like '%42' || '4242%' and datname = current_database()
  nested:
    - ["array[19.99::real, null]", "[19.99, null]", "[19.99, 0]"]
    - ["row(1.0, 'a b', null)", "row(1, 'a b', null)", "row(1, 'a b', '')"]

mysql:
  types: {integer: bigint, decimal: "decimal(38, 10)", double: double, single: float, boolean: boolean,
    text: varchar(40)|text, padded: char(9), date: date, timestamp: datetime(6), time: time(6), json: json,
    binary: varbinary(9)|blob}
  value: "{text}"
  bits: bit(9)
  slow: select 424242 + benchmark(100000000000, sha2('a', 256)) as i
  running: select count(*) from information_schema.processlist where info like concat('%42', '4242%') and db = database()
  broken: if(i = 5000, i + 9223372036854775807, i)

sqlite:
  types: {integer: integer, double: real, boolean: integer, text: text, date: text, timestamp: text, time: text,
    nanoseconds: text, uuid: text, json: text, binary: blob}
  value: "{text}"
  series: with recursive n(i) as (select 1 union all select i + 1 from n where i < {n}) select i from n
  untyped: true
  loose: text collate nocase
  slow: with recursive n(i) as (select 424242 union all select i + 1 from n) select max(i) from n
  broken: case when i = 5000 then abs(-9223372036854775807 - i / i) else i end

duckdb:
  types: {integer: bigint, decimal: "decimal(38, 10)", double: double, single: real, not finite: double|real,
    boolean: boolean, text: varchar, date: date, timestamp: timestamp, nanoseconds: timestamp_ns, time: time, uuid: uuid,
    json: json, binary: blob}
  text: varchar
  loose: varchar collate nocase
  series: select i from range(1, {n} + 1) numbers(i)
  slow: select sum(i % 424242) from range(1000000000000) numbers(i)
  broken: case when i = 5000 then error('broken') else i end
  nested:
    - ["{'b': [19.99::real], 'a': map {1: date '2031-01-01'}}", "{'a': map {1.0: timestamp '2031-01-01'}, 'b': [19.99]}",
       "{'a': map {2: date '2031-01-01'}, 'b': [19.99]}"]
    - ["union_value(a := 19.99::real)", "19.99", "19.98"]

trino:
  types: {integer: bigint, decimal: "decimal(38, 10)", double: double, single: real, not finite: double|real,
    boolean: boolean, text: varchar, padded: char(9), date: date, timestamp: timestamp(6)|timestamp(12),
    nanoseconds: timestamp(9), time: time(6)|time(12), uuid: uuid, binary: varbinary}
  series: >-
    select a * 10000 + b as i from unnest(sequence(0, least({n} / 10000, 9999))) x (a), unnest(sequence(1, 10000)) y (b)
    where a * 10000 + b <= {n}
  only_inserts: true
  not_null: ""  # The memory connector has no such constraint.
  slow: select sum(orderkey % 424242) from tpch.sf100000.lineitem
  running: select count(*) from system.runtime.queries where state = 'RUNNING' and query like '%42' || '4242%'
  nested:
    - ["cast(row(19.99, array['a']) as row(x real, \"y z\" array(char(3))))", "{'y z': ['a'], 'x': 19.99}",
       "{'y z': ['a '], 'x': 19.99}"]
    - ["map(array[1], array[timestamp '2031-01-01 00:00:00.000000001'])",
       "map {1: '2031-01-01 00:00:00.000000001'::timestamp_ns}", "map {1: '2031-01-01'::timestamp_ns}"]
    - ["row(timestamp '2031-07-01 12:00:00 Europe/Prague', interval '-1 02:00:00' day to second, interval '14' month)",
       "row(timestamp '2031-07-01 10:00', interval '-26 hours', interval '14 months')",
       "row(timestamp '2031-07-01 12:00', interval '-26 hours', interval '14 months')"]
    - ["json '{\"a\": [true, null]}'", "'{\"a\":[true,null]}'::json", "'{\"a\":[1,null]}'::json"]

clickhouse:
  types: {integer: Nullable(Int64)|Nullable(Int256), decimal: "Nullable(Decimal(38, 10))", double: Nullable(Float64),
    single: Nullable(Float32), not finite: Nullable(Float64), boolean: Nullable(Bool),
    text: Nullable(String)|LowCardinality(Nullable(String)), padded: Nullable(FixedString(9)), date: Nullable(Date32),
    timestamp: "Nullable(DateTime64(6, 'UTC'))", nanoseconds: "Nullable(DateTime64(9, 'UTC'))", uuid: Nullable(UUID),
    binary: Nullable(String)}
  table: engine = Memory
  integer: Nullable(Int32)
  text: Nullable(String)
  date: Nullable(Date32)
  timestamp: Nullable(DateTime64(6, 'UTC'))
  series: select toInt64(number + 1) as i from numbers({n})
  slow: select sum(sipHash64(number, 424242)) from system.numbers
  running: select count(*) from system.processes where query like '%42' || '4242%'
  broken: intDiv(1, i - 5000)
  nested:
    - ["cast((19.99, ['a']), 'Tuple(x Float32, `y z` Array(FixedString(3)))')", "{'y z': ['a'], 'x': 19.99}",
       "{'y z': ['a '], 'x': 19.99}"]
    - ["map('k', toDateTime64('2031-01-01 05:45:00.000000001', 9, 'Asia/Kathmandu'))",
       "map {'k': '2031-01-01 00:00:00.000000001'::timestamp_ns}", "map {'k': '2031-01-01'::timestamp_ns}"]
    - ["(toDateTime('2031-01-01 05:45:00', 'Asia/Kathmandu'), cast('a', 'Enum8(''a'' = 1, ''b, c)'' = 2)'), toIPv4('1.2.3.4'))",
       "row(date '2031-01-01', 'a', '1.2.3.4')", "row(date '2031-01-01', 1, '1.2.3.4')"]
    - ["(interval 1 day, interval 1 quarter, map('a', 2))", "row(interval 24 hours, interval 3 months, map {'a': 2})",
       "row(interval 24 hours, interval 90 days, map {'a': 2})"]
    - ["'{\"a\": true, \"b\": \"x\"}'::JSON", "'{\"b\":\"x\",\"a\":true}'::json", "'{\"b\":\"x\",\"a\":1}'::json"]

redshift:
  types: {integer: bigint, decimal: "decimal(38, 10)", double: float8, single: real, boolean: boolean,
    text: varchar(40), padded: char(9), date: date, timestamp: timestamp, time: time}

snowflake:
  types: {integer: bigint, decimal: "number(38, 10)", double: float, not finite: float, boolean: boolean, text: varchar,
    date: date, timestamp: timestamp_ntz, nanoseconds: timestamp_ntz(9), time: time, binary: binary}
  series: select row_number() over (order by seq8()) as i from table(generator(rowcount => {n}))
  slow: select 424242 as i, system$wait(600)

fakesnow:
  types: {integer: bigint, decimal: "number(38, 10)", double: float, not finite: float, boolean: boolean, text: varchar,
    date: date, timestamp: timestamp_ntz, time: time, binary: binary}
  series: select i from range(1, {n} + 1) numbers(i)
  odd_name: " odd"
  view: null
  many: 30000
  digest: cast('0x' || substr(sha2({0}, 256), 1, 15) as bigint)
  cannot:
    test_flat_memory: it sends a result in one piece
    test_a_timeout_cancels_the_query: it cancels nothing
    test_a_query_that_breaks_midway_has_no_count: it answers with a 500, which the connector tries again

bigquery:
  types: {integer: int64, decimal: bignumeric, double: float64, not finite: float64, boolean: bool, text: string,
    date: date, timestamp: datetime|timestamp, time: time, binary: bytes}
  integer: int64
  values: {bool: "cast(cast({text} as int64) as bool)"}
  text: string
  odd_name: " odd-name"
  series: select i from unnest(generate_array(1, {n})) i
  nested:
    - ["struct(19.99 as x, ['a'] as y)", "{'y': ['a'], 'x': 19.99}", "{'y': ['a '], 'x': 19.99}"]
    - ["[json 'null', json 'true']", "['null'::json, 'true'::json]", "['null'::json, '1'::json]"]

zetasql:
  only_inserts: true
  series: >-
    select a * 100 + b as i from unnest(generate_array(0, div({n}, 100))) a, unnest(generate_array(1, 100)) b
    where a * 100 + b <= {n}
  many: 30000
  cannot:
    test_flat_memory: it holds a whole result

databricks:
  types: {integer: bigint, decimal: "decimal(38, 10)", double: double, single: float, not finite: double|float,
    boolean: boolean, text: string, padded: char(9), date: date, timestamp: timestamp_ntz|timestamp, binary: binary}
  text: string
  loose: string collate utf8_lcase
  odd_name: _odd
  series: select id as i from range(1, {n} + 1)
  slow: select sum(hash(id, 424242)) from range(100000000000000)
  nested:
    - ["named_struct('x', 19.99f, 'm', map('k', timestamp_ntz '2031-01-01 00:00:00.000001'))",
       "{'m': map {'k': timestamp '2031-01-01 00:00:00.000001'}, 'x': 19.99}", "{'m': map {'k': date '2031-01-01'}, 'x': 19.99}"]

spark:
  table: using parquet
  only_inserts: true
  not_null: ""  # A table of plain Parquet has no such constraint.
  many: 30000
  cannot:
    test_flat_memory: its cursor holds a whole result

# The entries below have not been run.
mssql:
  types: {integer: bigint, decimal: "decimal(38, 10)", double: float, single: real, boolean: bit, text: nvarchar(40),
    padded: nchar(9), date: date, timestamp: datetime2(6)|datetime2(7)|datetimeoffset, time: time(6)|time(7),
    uuid: uniqueidentifier, binary: varbinary(9)}
  text: nvarchar(40)
  timestamp: datetime2

oracle:
  types: {integer: number(19), decimal: "number(38, 10)", double: binary_double, single: binary_float,
    padded: char(9 char), binary: raw(9)}
  one_row: from dual
  series: select level as i from dual connect by level <= {n}

odbc:
  types: {integer: bigint, decimal: "decimal(38, 10)", text: varchar(40), date: date}

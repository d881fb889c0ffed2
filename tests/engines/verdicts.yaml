# One small comparison for each kind of wrong verdict that users have reported against other diff tools.
# The data is invented. The verdicts are model-labelled, following docs/comparison-rules.md.
# first, second: [engine, query]. with: more options. says: text that the message must hold.

# --- Numbers
- {name: integers past 2^53, verdict: Failed,
   first: [postgres, "select 9007199254740993::bigint"], second: [mysql, "select 9007199254740992"]}
- {name: integers past 2^53 under a tolerance, verdict: Failed, with: {tolerance: 0.5},
   first: [postgres, "select 9007199254740993::bigint"], second: [sqlite, "select 9007199254740992"]}
- {name: last of 31 digits, verdict: Failed,
   first: [postgres, "select 1234567890123456789012345678901::numeric"],
   second: [mysql, "select cast('1234567890123456789012345678902' as decimal(40,0))"]}
- {name: decimal scale, verdict: Passed,
   first: [postgres, "select -0.30::numeric"], second: [mysql, "select cast(-0.3 as decimal(9,4))"]}
- {name: decimal and float, verdict: Passed,
   first: [postgres, "select 19.99::numeric"], second: [sqlite, "select 19.99"]}
- {name: single precision on both sides, verdict: Passed,
   first: [duckdb, "select 19.99::real"], second: [postgres, "select 19.99::real"]}
- {name: NaN and NaN, verdict: Passed,
   first: [postgres, "select 'NaN'::float8"], second: [duckdb, "select 'NaN'::double"]}
- {name: NaN and NULL, verdict: Failed,
   first: [postgres, "select 'NaN'::float8"], second: [duckdb, "select null::double"]}
- {name: infinity under a percent tolerance, verdict: Failed, with: {tolerance: 1, tolerance_mode: percent},
   first: [postgres, "select 'Infinity'::float8"], second: [duckdb, "select 5.0::double"]}
- {name: tolerance boundary is inside, verdict: Passed, with: {tolerance: 0.01},
   first: [sqlite, "select 1.01"], second: [sqlite, "select 1.0"]}
- {name: percent of the smaller number, verdict: Failed, with: {tolerance: 1, tolerance_mode: percent},
   first: [sqlite, "select 1000"], second: [sqlite, "select 1010.05"]}
- {name: percent of negative numbers, verdict: Passed, with: {tolerance: 5, tolerance_mode: percent},
   first: [postgres, "select -250"], second: [mysql, "select -255"]}
- {name: tolerance for one column only, verdict: Failed, with: {tolerance: {price: 0.5}},
   first: [sqlite, "select 1.0 price, 1.0 weight"], second: [sqlite, "select 1.2 price, 1.2 weight"]}
- {name: tolerance never applies to the key, verdict: Failed, with: {key: id, tolerance: 5},
   first: [sqlite, "select 1 id, 10 v"], second: [sqlite, "select 2 id, 10 v"]}

# --- Text
- {name: digit strings stay text, verdict: Failed,
   first: [postgres, "select '7.0'::text"], second: [sqlite, "select '7'"]}
- {name: number and its text, verdict: Passed,
   first: [postgres, "select 7.5::numeric"], second: [sqlite, "select '7.50'"]}
- {name: lost leading zero, verdict: Failed,
   first: [postgres, "select 44468502"], second: [sqlite, "select '044468502'"]}
- {name: CHAR padding belongs to the type, verdict: Passed,
   first: [postgres, "select 'ox'::char(5)"], second: [mysql, "select 'ox'"]}
- {name: trailing space, verdict: Failed,
   first: [postgres, "select 'ox '::varchar"], second: [sqlite, "select 'ox'"]}
- {name: empty text and NULL, verdict: Failed,
   first: [postgres, "select ''::text"], second: [mysql, "select null"]}
- {name: the word NULL and NULL, verdict: Failed,
   first: [postgres, "select 'NULL'::text"], second: [postgres, "select null::text"]}
- {name: letter case, verdict: Failed, says: Ignore case,
   first: [postgres, "select 'Šárka'::text"], second: [mysql, "select 'ŠÁRKA'"]}
- {name: letter case ignored, verdict: Passed, with: {ignore_case: true},
   first: [postgres, "select 'Šárka'::text"], second: [mysql, "select 'ŠÁRKA'"]}
- {name: accents still count, verdict: Failed, with: {ignore_case: true},
   first: [postgres, "select 'Šárka'::text"], second: [mysql, "select 'Sarka'"]}
- {name: a percent sign in the query, verdict: Passed,
   first: [postgres, "select 'a%b' where 'abc' like 'a%'"], second: [mysql, "select 'a%b' from dual where 'abc' like 'a%'"]}

# --- Dates and times
- {name: date and midnight, verdict: Passed,
   first: [mysql, "select date '2031-03-04'"], second: [postgres, "select timestamp '2031-03-04 00:00:00'"]}
- {name: date and a second later, verdict: Failed,
   first: [mysql, "select date '2031-03-04'"], second: [postgres, "select timestamp '2031-03-04 00:00:01'"]}
- {name: timestamp and its text, verdict: Passed,
   first: [postgres, "select timestamp '2031-03-04 10:00:00.12'"], second: [sqlite, "select '2031-03-04T10:00:00.120'"]}
- {name: one instant in two zones, verdict: Passed,
   first: [postgres, "select timestamptz '2031-03-04 12:00+02'"], second: [duckdb, "select timestamptz '2031-03-04 10:00:00+00'"]}
- {name: a naive timestamp is UTC, verdict: Passed,
   first: [postgres, "select timestamptz '2031-03-04 12:00+02'"], second: [mysql, "select timestamp '2031-03-04 10:00:00'"]}
- {name: end of time, verdict: Passed,
   first: [postgres, "select timestamp '9999-12-31 23:59:59'"], second: [mysql, "select timestamp '9999-12-31 23:59:59'"]}
- {name: infinite date on both sides, verdict: Passed,
   first: [postgres, "select 'infinity'::date"], second: [postgres, "select 'infinity'::date"]}
- {name: MySQL time of day, verdict: Passed,
   first: [mysql, "select time '09:15:00'"], second: [postgres, "select time '09:15'"]}
- {name: MySQL time past a day, verdict: Failed,
   first: [mysql, "select time '33:15:00'"], second: [postgres, "select time '09:15'"]}
- {name: MySQL zero date is not NULL, verdict: Failed,
   first: [mysql, "select cast('0000-00-00' as date)"], second: [postgres, "select null::date"]}

# --- Other types
- {name: boolean and 1, verdict: Passed,
   first: [postgres, "select true, false"], second: [mysql, "select 1, 0"]}
- {name: boolean and 2, verdict: Failed,
   first: [postgres, "select true"], second: [mysql, "select 2"]}
- {name: UUID and its text, verdict: Passed,
   first: [postgres, "select '0a1b2c3d-0000-4000-8000-00000000beef'::uuid"],
   second: [mysql, "select '0A1B2C3D-0000-4000-8000-00000000BEEF'"]}
- {name: JSON key order, verdict: Passed,
   first: [postgres, "select '{\"b\":1,\"a\":2}'::jsonb"], second: [sqlite, "select '{\"b\": 1, \"a\": 2}'"]}
- {name: JSON true and 1, verdict: Failed,
   first: [postgres, "select '{\"a\":true}'::jsonb"], second: [postgres, "select '{\"a\":1}'::jsonb"]}
- {name: JSON null and SQL NULL, verdict: Failed,
   first: [postgres, "select 'null'::jsonb"], second: [postgres, "select null::jsonb"]}
- {name: arrays, verdict: Passed, with: {sort_data: true},
   first: [postgres, "select '{1,NULL}'::int[] union all select '{}'"], second: [duckdb, "select []::int[] union all select [1,NULL]"]}
- {name: binary, verdict: Passed,
   first: [postgres, "select '\\xff00'::bytea"], second: [sqlite, "select x'ff00'"]}
- {name: binary with one more byte, verdict: Failed,
   first: [postgres, "select '\\xff00'::bytea"], second: [sqlite, "select x'ff0000'"]}

# --- Shape
- {name: one more column, verdict: Failed,
   first: [postgres, "select 1, 'a'"], second: [sqlite, "select 1, 'a', 9"]}
- {name: one more column and no rows, verdict: Failed,
   first: [postgres, "select 1 where false"], second: [sqlite, "select 1, 2 where 0"]}
- {name: two columns of one name, verdict: Failed,
   first: [postgres, "select 1 v, 2 v"], second: [postgres, "select 9 v, 2 v"]}
- {name: ambiguous key, verdict: Error, with: {key: v},
   first: [postgres, "select 1 v, 2 v"], second: [postgres, "select 1 v, 2 v"]}
- {name: unknown key, verdict: Error, with: {key: nope}, says: nope,
   first: [sqlite, "select 1 id"], second: [sqlite, "select 1 id"]}
- {name: both empty, verdict: Passed,
   first: [postgres, "select 1 where false"], second: [mysql, "select 1 from dual where false"]}
- {name: one empty, verdict: Failed, with: {key: id},
   first: [postgres, "select 1 id"], second: [mysql, "select 1 id from dual where false"]}
- {name: a semicolon and a comment end the query, verdict: Passed,
   first: [postgres, "select 1; -- done"], second: [mysql, "select 1;\n"]}
- {name: broken query, verdict: Error,
   first: [postgres, "select 1"], second: [mysql, "select * from no_such_table"]}
- {name: the query breaks after many rows, verdict: Error,
   first: [postgres, "select i, 0 / (i - 150000) from generate_series(1, 200000) i"],
   second: [duckdb, "select range, 0 from range(1, 200001)"]}

# --- Order, keys and duplicates
- {name: text keys in two collations, verdict: Passed, with: {key: k},
   first: [postgres, "select k from unnest(array['a-z','ab','B1','a1']) k order by k collate \"C\""],
   second: [mysql, "select 'a-z' k union all select 'ab' union all select 'B1' union all select 'a1' order by k"]}
- {name: two collations and one more row, verdict: Failed, with: {key: k, maximum_errors_logged: 10}, says: 1 difference found,
   first: [postgres, "select k from unnest(array['a-z','ab','B1','a1']) k order by k collate \"C\""],
   second: [mysql, "select 'a-z' k union all select 'ab' union all select 'B1' union all select 'a1' union all select 'zz' order by k"]}
- {name: NULL keys sort at opposite ends, verdict: Passed, with: {key: k},
   first: [postgres, "select nullif(i, 7) k from generate_series(1, 100000) i order by 1"],
   second: [mysql, "select nullif(seq, 7) k from seq_1_to_100000 order by 1"]}
- {name: keyed sets in opposite orders, verdict: Passed, with: {key: id},
   first: [postgres, "select i id from generate_series(1, 100000) i"],
   second: [duckdb, "select range id from range(100000, 0, -1)"]}
- {name: key parts are not glued, verdict: Failed, with: {key: "a, b"},
   first: [sqlite, "select 'ab' a, 'c' b"], second: [sqlite, "select 'a' a, 'bc' b"]}
- {name: a repeated key with its rows swapped, verdict: Passed, with: {key: id},
   first: [duckdb, "select * from (values (5,'p'),(5,'q')) t(id, v)"], second: [postgres, "values (5,'q'),(5,'p')"]}
- {name: duplicates count, verdict: Failed, with: {sort_data: true, maximum_errors_logged: 10}, says: 2 differences found,
   first: [sqlite, "values ('a'),('a'),('b')"], second: [postgres, "values ('a'),('b'),('b')"]}
- {name: order matters without a key, verdict: Failed, says: Sort data,
   first: [sqlite, "values (1),(2),(3)"], second: [sqlite, "values (3),(2),(1)"]}
- {name: values swapped between rows, verdict: Failed, with: {pushdown: true},
   first: [postgres, "values (1,10),(2,20)"], second: [postgres, "values (1,20),(2,10)"]}
- {name: the database's collation hides nothing, verdict: Failed, with: {pushdown: true},
   first: [mysql, "select 'ox' v"], second: [mysql, "select 'OX ' v"]}

# --- Other expectations
- {name: contains, verdict: Passed, with: {expectation: contains},
   first: [duckdb, "select range from range(100000)"], second: [sqlite, "values (5),(99999)"]}
- {name: contains counts duplicates, verdict: Failed, with: {expectation: contains},
   first: [sqlite, "values (1),(2)"], second: [sqlite, "values (1),(1)"]}
- {name: contains reversed, verdict: Passed, with: {expectation: second contains first},
   first: [sqlite, "values (2)"], second: [sqlite, "values (1),(2)"]}
- {name: a row of NULL is a row, verdict: Passed, with: {expectation: set is not empty},
   first: [sqlite, "select null"]}
- {name: a count of zero is a row, verdict: Failed, with: {expectation: set is empty},
   first: [sqlite, "select count(*) from (select 1 where 0)"]}

"""Tables as teams have them: names, defaults, identities, partitions and foreign keys."""

import json
from collections import Counter

import pytest

from cat_airflow.runtime.session import Query, Session
from cat_airflow.runtime.writer import Writer
from tests.support.publishing import family, new_name, publish, published, refused, rows_of

pytestmark = pytest.mark.slow
IDENTITY = {
    "postgres": "int generated always as identity primary key",
    "mysql": "int auto_increment primary key",
    "sqlite": "integer primary key",
    "duckdb": "int default nextval('numbers') primary key",
}


def has(engine, table, *rows, columns="*"):
    assert rows_of(engine, table, columns) == Counter(rows)


def test_odd_names_in_another_schema_order_and_case(engine):
    mark = "`" if family(engine) == "mysql" else '"'
    schema, name = "main" if engine.name == "sqlite" else f"{new_name()} S", f"{new_name()} {{0}} %s it's"
    table, view = (f'"{schema}"."{name}{end}"'.replace('"', mark) for end in ("", "2"))
    engine.execute(*[f"create schema {mark}{schema}{mark}"] * (schema != "main"))
    try:
        columns = '"Id" int primary key, "order" int, "a {b} %" text'.replace('"', mark)
        select = """select 'x' as "a {b} %", 5 as "ORDER", 1 as id union all select 'y', 6, 2""".replace('"', mark)
        engine.execute(f"create table {table} ({columns})", f"create view {view} as {select}")
        engine.execute(f"insert into {table} values (1, 4, 'w'), (3, 0, 'z')")
        checks = [{"unique": "order"}, {"not_null": "a {b} %"}]
        assert published(
            engine, view.replace(mark, '"'), table.replace(mark, '"'), checks, where=f"{mark}order{mark} > 0"
        ) == (1, 1, 0)
        has(engine, table, (1, 5, "x"), (2, 6, "y"), (3, 0, "z"))
    finally:
        engine.execute(*[f"drop schema `{schema}`"] * (mark == "`"), "select 1")


@pytest.mark.parametrize("where", ["{0}.day = 1 or day = 5 -- the first", "day in (select day from {1})"])
@pytest.mark.parametrize("key", ["", "primary key"])
def test_forms_of_where(engine, where, key):
    table = engine.table(
        f"id int {key}, day int, stamp timestamp null default current_timestamp",
        ["1, 1, null", "2, 2, null", "4, 1, null"],
    )
    staged = engine.table("id int, day int", ["3, 1", "4, 1"])
    published(engine, staged, table, [{"unique": "id"}], where=where.format(table, staged))
    has(engine, table, (2, 2), (3, 1), (4, 1), columns="id, day")


def test_a_column_with_the_table_s_name(engine):
    table, staged = new_name(), engine.table("id int", [])
    engine.execute(
        f"create table {table} (id int primary key, {table} int)", f"insert into {table} values (1, 1), (2, 2)"
    )
    engine.execute(f"alter table {staged} add {table} int", f"insert into {staged} values (3, 1)")
    assert published(engine, staged, table, [{"unique": table}], where=f"{table} = 1") == (1, 0, 1)


@pytest.mark.parametrize("key", ["", "primary key"])
def test_defaults_and_a_retry(engine, key):
    chance = "rand()" if family(engine) == "mysql" else "random()"
    defaults = "word varchar(9) not null default 'it''s (a)', n int default (1 + 2), cost decimal(5, 2) default 1.5"
    volatile = f"stamp timestamp default current_timestamp, luck double precision default ({chance})"
    table, staged = engine.table(f"id int {key}, {defaults}, {volatile}", []), engine.table("id int", ["1", "2"])
    assert published(engine, staged, table, [{"not_null": ["word", "stamp", "luck"]}]) == (2, 0, 0)
    has(engine, table, (1, "it's (a)", 3, 1.5), (2, "it's (a)", 3, 1.5), columns="id, word, n, cost")
    first = rows_of(engine, table)
    assert len({row[-1] for row in first}) == 2
    assert published(engine, staged, table) == (0, 0, 0)
    assert rows_of(engine, table) == first


def test_a_default_that_reads_another_column(any_mysql):
    table, staged = any_mysql.table("id int, twice int default (id * 2)", []), any_mysql.table("id bigint", ["4"])
    published(any_mysql, staged, table)
    has(any_mysql, table, (4, 8))


@pytest.mark.parametrize("mode", ["replace", "merge"])
def test_identities(engine, mode):
    engine.execute("create sequence if not exists numbers" if engine.name == "duckdb" else "select 1")
    table = engine.table(f"id {IDENTITY[family(engine)]}, code varchar(5), n int", [])
    published(engine, engine.table("id int, code text, n int", ["0, 'a', 1", "500, 'b', 2"]), table, mode=mode)
    staged = engine.table("code text, n int", ["'a', 1", "'b', 3", "'c', 4"])
    assert published(engine, staged, table, mode=mode, key="code") == (1, 1, 0)
    has(engine, f"{table} where id <= 500", (0, "a", 1), (500, "b", 3))
    has(engine, f"{table} where id > 500", ("c",), columns="code")
    engine.table(f"id int, foreign key (id) references {table} (id)", ["500"])
    staged = engine.table("id int, code text, n int", ["500, 'b', 9"])
    assert published(engine, staged, table, mode=mode, key="code", where="code = 'b'") == (0, 1, 0)
    refused(engine, engine.table("id int, code text", ["null, 'z'"]), table, mode=mode, key="code")


def test_generated_columns(engine):
    stored = "" if engine.name == "duckdb" else "stored"
    table = engine.table(f"id int primary key, n int, twice int generated always as (n * 2) {stored}", [])
    checks = [{"between": {"twice": [0, 10]}}]
    published(engine, engine.table("id int, n int, twice int", ["1, 2, 4"]), table, checks)
    has(engine, table, (1, 2, 4))
    refused(engine, engine.table("id int, n int", ["1, 6"]), table, checks)
    refused(engine, engine.table("id int, n int", ["2, 3"]), table, where="twice = 4")
    assert published(engine, engine.table("id int, n int", ["2, 2"]), table, where="twice = 4") == (1, 0, 1)


@pytest.mark.parametrize(
    "check",
    [
        {"meets": {"Column": "twice", "At most": "10"}},
        {"meets": {"Not": {"SQL": "twice > 10"}}},
        {"meets": {"Column": "n", "Below": "6"}, "among": {"Column": "twice", "Above": "0"}},
        {"unique": "n", "among": {"Column": "twice", "Above": "10"}},
        {"meets": {"SQL": "n < 6 or id not in (select id from TABLE)"}},
    ],
)
def test_a_rule_sees_what_only_the_write_makes(check, postgres):
    table = postgres.table("id int, n int, twice int generated always as (n * 2) stored", [])
    checks = [json.loads(json.dumps(check).replace("TABLE", table))]
    refused(postgres, postgres.table("id int, n int", ["1, 6", "2, 6"]), table, checks)
    published(postgres, postgres.table("id int, n int", ["1, 2", "2, 2"]), table, checks)


def test_partitions_and_what_lies_on_top(server):
    table, view = new_name(), new_name()
    create = f"create table {table} (id int, day int, n int default 0) partition by list (day)"
    if server.name == "postgres":
        server.execute(create, *(f"create table {table}{n} partition of {table} for values in ({n})" for n in (1, 2)))
        server.execute(f"grant select on {table} to public")
    else:
        server.execute(f"{create} (partition a values in (1), partition b values in (2))")
    server.execute(f"insert into {table} values (1, 1, 7), (2, 2, 8)", f"create view {view} as select * from {table}")
    assert published(server, server.table("id int, day int", ["1, 2"]), table, mode="merge", key="id") == (0, 1, 0)
    has(server, view, (1, 2, 7), (2, 2, 8))
    assert "refused" in refused(server, server.table("id int, day int", ["1, 3"]), table)
    if server.name == "postgres":
        assert server.execute(f"select has_table_privilege('public', '{table}', 'select')") == [(True,)]


@pytest.mark.parametrize("action", ["cascade", "set null", "restrict", "no action"])
def test_rows_that_others_refer_to(engine, action):
    if engine.name == "duckdb" and action != "no action":
        pytest.skip("It has no other action.")
    actions = f"on delete {action} on update {action}"
    columns = "id int primary key, code varchar(5) unique, n int"
    table = engine.table(columns, ["1, 'a', 0", "2, 'b', 0", "3, 'c', 0"])
    by_id = engine.table(f"id int, foreign key (id) references {table} (id) {actions}", ["1"])
    by_code = engine.table(f"code varchar(5), foreign key (code) references {table} (code) {actions}", ["'b'"])
    assert by_id in refused(engine, engine.table(columns, ["2, 'b', 0"]), table)
    assert by_code in refused(engine, engine.table(columns, ["2, 'B', 0"]), table, mode="merge")
    assert published(engine, engine.table(columns, ["1, 'a', 5", "2, 'b', 6", "4, 'd', 7"]), table) == (1, 2, 1)
    has(engine, table, (1, "a", 5), (2, "b", 6), (4, "d", 7))
    has(engine, by_id, (1,))
    has(engine, by_code, ("b",))
    assert "refused" in refused(engine, engine.table("id int", ["3"]), by_id)
    assert published(engine, engine.table("id int", ["4"]), by_id) == (1, 0, 1)


@pytest.mark.parametrize("by_role", [False, True])
def test_an_account_must_see_what_a_write_would_reach(any_mysql, connect, by_role):
    table, staged = (any_mysql.table("id int primary key", [str(n)]) for n in (1, 2))
    child = any_mysql.table(f"id int, foreign key (id) references {table} (id) on delete cascade", ["1"])
    user, role, trigger = f"{new_name()}@'127.0.0.1'", new_name(), new_name()
    rights = {table: "select, insert, update, delete", staged: "select", "*": "create temporary tables"}
    any_mysql.execute(f"create user {user}", *(f"grant {what} on {on} to {user}" for on, what in rights.items()))
    any_mysql.execute(f"create role {role}", f"grant {role} to {user}")
    any_mysql.execute(f"set default role {role} {'for' if any_mysql.name == 'mysql' else 'to'} {user}")
    grantee = role if by_role else user
    try:
        limited = connect("limited", **any_mysql.fields | {"login": user.partition("@")[0]})

        def refusal(verdict="Error"):
            results = publish(limited, staged, table)
            assert results[0].verdict == verdict and results[0].message.startswith("Nothing was published")
            return results[0].message

        assert f"`{table}` and REFERENCES on *.*." in refusal()
        any_mysql.execute(f"grant trigger on {table} to {grantee}")
        assert "Grant it REFERENCES on *.*." in refusal()
        any_mysql.execute(f"grant references on *.* to {grantee}")
        assert child in refusal()
        any_mysql.execute(f"grant select on {child} to {grantee}")
        assert child in refusal("Failed")
        assert published(limited, staged, table, mode="merge") == (1, 0, 0)
        any_mysql.execute(f"create trigger {trigger} before delete on {table} for each row delete from {child}")
        assert trigger in refusal()
    finally:
        any_mysql.execute(f"drop user {user}", f"drop role {role}")
    has(any_mysql, child, (1,))


def test_a_generated_column_that_others_refer_to(postgres):
    table = postgres.table("id int primary key, n int, twice int generated always as (n * 2) stored unique", ["1, 1"])
    child = postgres.table(f"twice int references {table} (twice) on update cascade", ["2"])
    assert child in refused(postgres, postgres.table("id int, n int", ["1, 5"]), table)


@pytest.mark.parametrize("action", ["cascade", "no action"])
def test_a_table_that_refers_to_itself(engine, action):
    table, actions = new_name(), "" if engine.name == "duckdb" else f"on delete {action}"
    engine.execute(
        f"create table {table} (id int primary key, boss int, foreign key (boss) references {table} (id) {actions})"
    )
    staged = engine.table("id int, boss int", ["1, 2", "2, 3", "3, null", "4, 3", "5, 4", "6, null"])
    assert published(engine, staged, table) == (6, 0, 0)
    assert table in refused(engine, engine.table("id int, boss int", ["6, null"]), table, where="id > 2")
    refused(engine, engine.table("id int, boss int", ["7, 99"]), table, mode="merge")
    if engine.name != "duckdb":  # It cannot delete a row and its parent in one transaction.
        assert published(engine, engine.table("id int, boss int", ["6, 7", "7, null"]), table) == (1, 1, 5)
        has(engine, table, (6, 7), (7, None))


@pytest.mark.parametrize("mode", ["replace", "merge"])
@pytest.mark.parametrize("more", ["", ", stamp timestamp null default current_timestamp"])
def test_unique_values_swap(engine, mode, more):
    table = engine.table(f"id int primary key, seat int unique {more}", [])
    engine.execute(f"insert into {table} (id, seat) values (1, 1), (2, 2), (3, 3)")
    staged = engine.table("id int, seat int", ["1, 2", "2, 1", "3, 3", "4, 4"])
    assert published(engine, staged, table, mode=mode) == (1, 2, 0)
    has(engine, table, (1, 2), (2, 1), (3, 3), (4, 4), columns="id, seat")


@pytest.mark.parametrize("more", ["", ", stamp timestamp null default current_timestamp"])
def test_a_key_that_ignores_letter_case(engine, more):
    collation = {"postgres": "folded", "mysql": "utf8mb4_general_ci"}.get(family(engine), "nocase")
    if engine.name == "postgres":
        engine.execute(
            "create collation if not exists folded (provider = icu, locale = 'und-u-ks-level2', deterministic = false)"
        )
    table = engine.table(
        f"code varchar(5) collate {collation} primary key, word varchar(5) collate {collation} {more}", []
    )
    published(engine, engine.table("code text, word text", ["'a', 'x'", "'b', 'x'"]), table)
    assert published(engine, engine.table("code text, word text", ["'A', 'x'", "'b', 'X'"]), table, mode="merge") == (
        0,
        2,
        0,
    )
    has(engine, table, ("A", "x"), ("b", "X"), columns="code, word")
    assert "same code" in refused(
        engine, engine.table("code text, word text", ["'c', ''", "'C', ''"]), table, mode="merge"
    )


def test_a_missing_table_shows_a_statement_that_makes_it(engine):
    staged, table = engine.table("id int", ["1"]), new_name()
    own = publish(engine, staged, table)[0]
    assert own.verdict == "Error" and own.message.startswith("Nothing was published")
    engine.execute(next(line for line in own.message.splitlines() if line.startswith("create table")))
    assert published(engine, staged, table) == (1, 0, 0)


def test_a_table_that_cannot_roll_back_is_refused(any_mysql):
    table, staged = any_mysql.table("id int", ["1"]), any_mysql.table("id int", ["2"])
    any_mysql.execute(f"alter table {table} engine = MyISAM")
    assert "MyISAM" in refused(any_mysql, staged, table, verdict="Error")
    assert published(any_mysql, table, staged) == (1, 0, 1)


def test_a_table_with_a_trigger_is_refused(engine):
    if engine.name == "duckdb":
        pytest.skip("It has no triggers.")
    table, staged = engine.table("id int", ["1"]), engine.table("id int", ["2"])
    does = {"postgres": "execute function suppress_redundant_updates_trigger()", "mysql": "set new.id = 9"}
    does = does.get(family(engine), "begin select 1; end")
    engine.execute(f"create trigger {table}_t before insert on {table} for each row {does}")
    assert f"{table}_t" in refused(engine, staged, table, verdict="Error")


def test_a_staged_view_that_breaks_publishes_nothing(server):
    rows, view, table = server.table("id int", ["1", "2", "2"]), new_name(), server.table("id int, n int", ["5, 5"])
    server.execute(f"create view {view} as select id, (select id from {rows} b where b.id = a.id) as n from {rows} a")
    assert "more than" in refused(server, view, table, verdict="Error")


def test_an_enum_json_and_an_array_keep_their_values(postgres):
    mood = new_name()
    postgres.execute(f"create type {mood} as enum ('ok', 'sad')")
    table = postgres.table(f"mood {mood}, doc json, tags text[], x float8, spot point", [])
    columns = "mood text, doc json, tags varchar[], x float8, spot point"
    staged = postgres.table(columns, ["""'ok', '{"b": 1,  "a": 2}', '{a,NULL}', 'NaN', '(1,2)'"""] * 2)
    assert [published(postgres, staged, table) for _ in range(2)] == [(2, 0, 0), (0, 0, 0)]
    assert rows_of(postgres, f"{table} t", "t::text") == rows_of(postgres, f"{staged} t", "t::text")
    assert "OK" in refused(postgres, postgres.table("mood text", ["'OK'"]), postgres.table(f"mood {mood}", []))


@pytest.mark.parametrize("types", [("timestamp", "timestamptz"), ("timestamptz", "timestamp"), ("date", "timestamptz")])
def test_a_time_is_not_moved_by_the_session_s_zone(postgres, connect, types):
    staged, table = (
        postgres.table(f"stamp {types[0]}", ["'2024-01-02 00:00+00'"]),
        postgres.table(f"stamp {types[1]}", []),
    )
    connect("postgres", **postgres.fields, extra={"options": "-c timezone=Asia/Tokyo"})
    assert "convert" in refused(postgres, staged, table)
    connect("postgres", **postgres.fields, extra={"options": "-c timezone=UTC"})
    assert published(postgres, staged, table) == (1, 0, 0)


def test_a_column_that_takes_the_time_has_it_in_the_server_s_zone(mysql84):
    stamps = "made datetime default now(), seen datetime default now() on update now(), stamp timestamp default now()"
    table = mysql84.table(f"id int primary key, n int, {stamps}", [])
    mysql84.execute("set global time_zone = '+09:00'")
    try:
        for mode, rows in [("replace", ["1, 1"]), ("merge", ["1, 2", "2, 2"]), ("replace", ["1, 3"])]:
            published(mysql84, mysql84.table("id int, n int", rows), table, mode=mode)
            hours = ", ".join(f"timestampdiff(hour, {name}, now())" for name in ("made", "seen", "stamp"))
            assert set(rows_of(mysql84, table, hours)) == {(0, 0, 0)}
    finally:
        mysql84.execute("set global time_zone = system")


@pytest.mark.parametrize("mode", ["replace", "merge"])
def test_a_few_differences_among_many_rows_that_stay(engine, mode):
    table, staged = new_name(), new_name()
    old = dict.fromkeys(range(10), "same") | {10: "case", 11: "space", 12: "gone"}
    new = dict.fromkeys(range(10), "same") | {10: "CASE", 11: "space ", 13: "added"}
    for name, rows in ((table, old), (staged, new)):
        values = ", ".join(f"({number}, '{note}')" for number, note in rows.items())
        engine.execute(
            f"create table {name} (id int primary key, note varchar(9))", f"insert into {name} values {values}"
        )
    assert published(engine, staged, table, mode=mode) == (1, 2, int(mode == "replace"))
    assert dict(list(rows_of(engine, table))) == (new if mode == "replace" else old | new)


def test_describing_a_query_on_the_writer_reads_none_of_its_rows(server):
    table, session = new_name(), Session()
    server.execute(f"create table {table} (id int)", f"insert into {table} values (1), (1)")
    database = session.resolve(server.name, None)
    engine = database.engine
    with Writer(session, database, engine.publisher(engine.predicates(engine.dialect)), "the table") as writer:
        fails_on_any_row = f"select (select b.id from {table} b where b.id = a.id) as twice from {table} a"
        (columns,) = session.describe([Query(writer.database, fails_on_any_row, None, "the table")])
    assert [column.name for column in columns] == ["twice"]


@pytest.mark.parametrize("key", ["primary key", ""])
def test_a_changed_row_gets_computed_defaults_whichever_table_leads_the_join(any_mysql, key):
    computed = "twice int default (n * 2), token char(36) default (uuid()), stamp timestamp null default now()"
    table = any_mysql.table(f"id int {key}, n int, {computed}", [f"{at}, 1, 2, 'old', null" for at in range(50)])
    any_mysql.execute(f"create index by_id on {table} (id)")
    staged = any_mysql.table("id int, n int", [f"{at}, {1 if at else 4}" for at in range(50)])
    assert published(any_mysql, staged, table, key="id") == (0, 1, 0)
    assert rows_of(any_mysql, table, "twice, length(token), stamp is null") == {(8, 36, 0): 1, (2, 3, 1): 49}


def test_of_identical_rows_one_is_published_and_rivals_are_all_rejected(engine):
    columns, rejects = "id int, word varchar(9)", new_name()
    table = engine.table(columns, [])
    staged = engine.table(columns, ["11, 'a'", "13, null", "9, 'ox'", "11, 'a'", "3, 'b'", "9, 'Ox'"])
    options = {"mode": "merge", "key": "id", "rejects_table": rejects, "allowed_rejects": 3}
    assert published(engine, staged, table, [{"unique": "id"}], **options) == (3, 0, 0)
    has(engine, table, (11, "a"), (13, None), (3, "b"))
    has(engine, rejects, (11, "a"), (9, "ox"), (9, "Ox"), columns="id, word")

"""A script mends its table and touches nothing else, or it changes nothing. Each is run by the engine's own client."""

import uuid

import pytest

from cat_airflow.engines import registry
from cat_airflow.engines.predicates import Field
from cat_airflow.engines.side_effects import SideEffects
from cat_airflow.reading import parse
from tests.support.clients import run_script
from tests.support.engines import compare


@pytest.fixture(params=["postgres", "mysql", "sqlite"])
def cascading(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def script(tmp_path):
    return tmp_path / "mend.sql"


@pytest.fixture
def write(script):
    def write(engine, source, copy, query="select * from {}", *, first=None, **options):
        """Returns why there is no script, if there is none."""
        options = {"key": "id", "repair_path": str(script), "repair_table": copy} | options
        result = compare(first or engine, f"select * from {source}", engine, query.format(copy), **options)
        assert result.verdict == ("Failed" if script.exists() else "Error"), result.message
        return "" if script.exists() else result.message

    return write


@pytest.fixture
def mend(write, script):
    def mend(engine, source, copy, query="select * from {}", *, first=None, **options):
        assert write(engine, source, copy, query, first=first, **options) == ""
        for _ in range(2):
            assert run_script(engine, script, strictly=True) == ""
        options = {"key": "id"} | options
        result = compare(first or engine, f"select * from {source}", engine, query.format(copy), **options)
        assert result.verdict == "Passed", result.message

    return mend


def table(engine, columns, rows, rest=""):
    """In ``columns``, {0} is its own name."""
    name = f"t_{uuid.uuid4().hex[:12]}"
    engine.execute(f"create table {name} ({columns.format(name)}) {rest}")
    engine.execute("select 1", *(f"insert into {name} values ({row})" for row in rows))
    return name


def rows_of(engine, name):
    return engine.execute(f"select * from {name} order by 1")


def tree(action):
    return f"id integer primary key, p integer, foreign key (p) references {{0}} (id) on delete {action}"


@pytest.mark.parametrize("action", ["cascade", "set null", "restrict"])
def test_a_child_leaves_before_its_parent_goes(cascading, mend, action):
    source = cascading.table("id integer, p integer", ["1, null", "3, 1", "4, 3", "5, 6", "6, 7", "7, 5"])
    mend(cascading, source, table(cascading, tree(action), ["1, null", "2, 1", "3, 2", "4, 3"]))


def test_a_long_chain_needs_no_recursion(sqlite, mend):
    source = sqlite.table("id integer, p integer", [f"{at}, {at + 1}" for at in range(1500)] + ["1500, null"])
    mend(sqlite, source, table(sqlite, tree("cascade"), []))


@pytest.mark.parametrize("comes_later", [False, True])
@pytest.mark.parametrize("action", ["on delete cascade", "on delete set null", "on update cascade"])
def test_a_row_of_another_table_is_never_reached(cascading, write, script, action, comes_later):
    source = cascading.table("id integer, u integer", ["1, 5", *["2, 6"] * ("update" in action)])
    copy = cascading.table("id integer primary key, u integer unique", ["1, 1", "2, 2"])
    child = cascading.table(f"u integer, foreign key (u) references {copy} (u) {action}", [] if comes_later else ["2"])
    why = write(cascading, source, copy)
    if not comes_later:
        assert "the key 2 would go, or lose its u" in why and child in why
        return
    cascading.execute(f"insert into {child} values (2)")
    for strictly in (False, True):
        assert "Nothing was changed" in run_script(cascading, script, strictly=strictly)
        assert (rows_of(cascading, copy), rows_of(cascading, child)) == ([(1, 1), (2, 2)], [(2,)])


@pytest.mark.parametrize("action", ["on delete cascade", "on delete cascade on update cascade"])
def test_a_key_in_other_letters_stays_its_row(mysql, mend, action):
    source = mysql.table("id varchar(5), v integer", ["'AB', 2"])
    copy = mysql.table(
        "id varchar(5) collate utf8mb4_general_ci primary key, v integer, note text", ["'ab', 1, 'kept'"]
    )
    child = mysql.table(f"p varchar(5) collate utf8mb4_general_ci references {copy} (id) {action}", ["'ab'"])
    mend(mysql, source, copy, "select id, v from {}")
    assert (rows_of(mysql, copy), rows_of(mysql, child)) == ([("AB", 2, "kept")], [("ab",)])


def test_a_cascade_does_not_reach_the_row_s_own_new_value(postgres, mend):
    source = postgres.table("id text, p text", ["'cd', 'CD'"])
    postgres.execute(f"create collation {source} (provider = icu, locale = 'und-u-ks-level1', deterministic = false)")
    columns = f"id text collate {source} primary key, p text collate {source} references {{0}} on update cascade"
    mend(postgres, source, table(postgres, columns, ["'CD', null"]))


def test_a_row_gives_up_a_referenced_value_and_its_own_reference(cascading, mend):
    columns = "id integer primary key, u integer unique, p integer, foreign key (p) references {0} (u)"
    source = cascading.table("id integer, u integer, p integer", ["1, 1, null", "2, 3, null"])
    mend(cascading, source, table(cascading, columns, ["1, 1, null", "2, 2, 1"]))


@pytest.mark.parametrize("column", ["integer", "integer not null", "varchar(2) not null"])
def test_rows_swap_unique_values(engine, mend, column):
    source = engine.table(f"id integer, u {column}", ["1, '2'", "2, '3'", "3, '1'", "4, '5'", "5, '6'"])
    mend(engine, source, engine.table(f"id integer, u {column} unique", [f"{at}, '{at}'" for at in range(1, 6)]))


def test_a_swap_with_no_way_round_is_refused(postgres, write):
    columns, rows = "id integer, u boolean not null unique", (["1, true", "2, false"], ["1, false", "2, true"])
    assert "in a circle" in write(postgres, *(postgres.table(columns, each) for each in rows))


@pytest.mark.parametrize("conflict", ["", "on conflict replace", "on conflict ignore", "on conflict rollback"])
def test_sqlite_s_client_commits_nothing_after_an_error(sqlite, write, script, conflict):
    source = sqlite.table("id integer", ["1", "3", "4"])
    copy = sqlite.table(f"id integer, u default 0 unique {conflict}", ["1, 0", "2, 2"])
    assert write(sqlite, source, copy, "select id from {}") == ""
    assert "Nothing was changed" in run_script(sqlite, script)
    assert rows_of(sqlite, copy) == [(1, 0), (2, 2)]


def test_hidden_rows_are_not_deleted(postgres, connect, write):
    source, copy = (postgres.table("id integer", ["1", "2"]) for _ in range(2))
    role = f"reader_{source}"
    postgres.execute(
        f"create role {role} login; grant select on {source}, {copy} to {role}",
        f"alter table {source} enable row level security; create policy one on {source} using (id = 1)",
        f"create view {source}_view with (security_invoker) as table {source}; grant select on {source}_view to {role}",
    )
    reader = connect("reader", **postgres.fields | {"login": role})
    try:
        for rows in (
            source,
            source.upper(),
            f"{source}_view",
            f"(select a.id from {source} a join {copy} using (id)) x",
        ):
            assert "row-level security hides rows" in write(postgres, rows, copy, first=reader)
        assert "row-level security hides rows" in write(reader, copy, source)
    finally:
        postgres.execute(f"drop owned by {role}", f"drop role {role}")


def test_only_a_parent_is_mended_without_its_heirs(postgres, mend):
    source, copy = (
        postgres.table("id integer, v integer", ["1, 5", "3, 3"]),
        postgres.table("id int, v int", ["1, 1", "2, 2"]),
    )
    heir = table(postgres, "", ["1, 1", "2, 2", "3, 3"], f"inherits ({copy})")
    mend(postgres, source, copy, "select * from only {}")
    assert rows_of(postgres, heir) == [(1, 1), (2, 2), (3, 3)]


def test_the_keys_of_partitions_count(postgres, write):
    source, copy = (
        postgres.table("id integer", []),
        table(postgres, "id integer primary key", [], "partition by range (id)"),
    )
    postgres.execute(f"create table {copy}_all partition of {copy} default", f"insert into {copy} values (1)")
    postgres.table(f"id integer references {copy} on delete cascade", ["1"])
    for name in (copy, f"{copy}_all"):
        assert "would go" in write(postgres, source, name)
    assert "ONLY" in write(postgres, postgres.table("id integer", ["5"]), copy, "select * from only {}")


def test_twins_in_other_letters_are_left_alone(postgres, mend):
    source = postgres.table("id integer, v integer", ["1, 5"])
    copy = postgres.table('id integer, v integer, "V" integer', ["1, 1, 1"])
    postgres.execute(f'create table "{copy.upper()}" as table {copy}')
    mend(postgres, source, copy.upper(), "select id, V from {}")
    mend(postgres, source, copy, f'select id, "V" from "{copy.upper()}"')
    assert (rows_of(postgres, copy), rows_of(postgres, f'"{copy.upper()}"')) == ([(1, 5, 1)], [(1, 1, 5)])


def test_a_trigger_that_only_the_writer_sees_undoes_the_script(mysql, write, script):
    source, copy = mysql.table("id integer", ["1"]), mysql.table("id integer", [])
    assert write(mysql, source, copy) == ""
    mysql.execute(f"create trigger {copy}_in before insert on {copy} for each row set @touched = 1")
    assert ("Nothing was changed" in run_script(mysql, script), rows_of(mysql, copy)) == (True, [])
    assert f"has the trigger {copy}_in" in write(mysql, source, copy)


def test_keys_that_a_reader_may_not_see_undo_the_script(mysql, connect, write, script):
    source, copy = mysql.table("id integer", []), mysql.table("id integer primary key", ["1"])
    child = mysql.table(f"id integer references {copy} (id) on delete cascade", ["1"])
    user = f"reader_{copy}"
    mysql.execute(
        f"create user {user}@'127.0.0.1'", *(f"grant select on {each} to {user}@'127.0.0.1'" for each in (source, copy))
    )
    try:
        assert write(connect("reader", **mysql.fields | {"login": user}), source, copy) == ""
    finally:
        mysql.execute(f"drop user {user}@'127.0.0.1'")
    assert ("Nothing was changed" in run_script(mysql, script), rows_of(mysql, child)) == (True, [(1,)])


@pytest.mark.parametrize("storage", ["MyISAM", "Aria", "MEMORY"])
def test_a_table_that_cannot_roll_back_gets_no_script(mysql, write, storage):
    copy = table(mysql, "id integer", [], f"engine = {storage}")
    assert "cannot roll back" in write(mysql, mysql.table("id integer", ["1"]), copy)


def test_a_view_gets_no_script(engine, write):
    source, copy = engine.table("id integer", ["1"]), engine.table("id integer", [])
    engine.execute(f"create view {copy}_view as select * from {copy}")
    assert "is a view" in write(engine, source, f"{copy}_view")


@pytest.mark.parametrize(
    ("wide", "narrow", "value"),
    [
        ("decimal(9, 3)", "decimal(9, 2)", "1.005"),
        ("decimal(9, 3)", "integer", "1.5"),
        ("timestamp", "timestamp(0)", "'2025-03-04 10:00:00.5'"),
        ("timestamp", "date", "'2025-03-04 10:00:00'"),
        ("text", "varchar(2)", "'ab  '"),
        ("text", "char(5)", "'ab '"),
        ("float8", "float4", "0.123456789"),
    ],
)
def test_a_value_that_the_column_would_round_is_refused(server, postgres, write, wide, narrow, value):
    source, copy = postgres.table(f"id integer, v {wide}", [f"1, {value}"]), server.table(f"id integer, v {narrow}", [])
    assert "would not keep the value" in write(server, source, copy, first=postgres)


def test_a_tolerance_lets_a_column_round(server, postgres, mend):
    source = postgres.table("id integer, v numeric", ["1, 1.004"])
    mend(server, source, server.table("id integer, v decimal(9, 2)", []), first=postgres, tolerance="0.01")


def test_odd_text_and_uuids(engine, postgres, mend):
    cells = "gen_random_uuid(), (select string_agg(chr(n), '') from generate_series(1, 31) n) || chr(8232)"
    source = postgres.table("id integer, u uuid, word text", [f"1, {cells}", f"2, {cells}"])
    copy = engine.table("id integer, u char(32), word varchar(40)", ["1, null, null"])
    mend(engine, source, copy, first=postgres)
    postgres.execute(f"update {source} set u = gen_random_uuid(), word = reverse(word)")
    mend(engine, source, copy, first=postgres)


def test_generated_columns(engine, write, mend, script):
    kind = "virtual" if engine.name == "duckdb" else "stored"
    copy = engine.table(f"id integer, n integer, g integer generated always as (n * 2) {kind}", [])
    source = engine.table("id integer, n integer, g integer", ["1, 1, 2"])
    mend(engine, source, copy)
    engine.execute(f"update {source} set g = 7")
    assert "is generated" in write(engine, source, copy)
    engine.execute(f"update {source} set n = 3")
    assert write(engine, source, copy) == ""
    assert ("Nothing was changed" in run_script(engine, script), rows_of(engine, copy)) == (True, [(1, 1, 2)])


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("postgres", "serial"),
        ("postgres", "integer generated always as identity"),
        ("postgres", "integer default nextval('{0}')"),
        ("mysql", "integer auto_increment primary key"),
        ("mysql", "integer default nextval({0})"),
        ("duckdb", "integer default nextval('{0}')"),
    ],
)
def test_a_sequence_goes_on_after_the_new_rows(request, mend, name, column):
    engine = request.getfixturevalue(name)
    source = engine.table("id integer, v integer", ["1, 0", "7, 0"])
    engine.execute(f"create sequence {source}_numbers")
    copy = engine.table(f"id {column.format(f'{source}_numbers')}, v integer", [])
    mend(engine, source, copy)
    engine.execute(f"insert into {copy} (v) values (1)")
    assert engine.execute(f"select id > 7 from {copy} where v = 1") == [(True,)]


def test_a_column_that_is_not_compared_is_not_stamped(mysql, mend):
    copy = mysql.table("id integer, v integer, at_ timestamp on update current_timestamp", ["1, 1, '2020-01-01'"])
    mend(mysql, mysql.table("id integer, v integer", ["1, 2"]), copy, "select id, v from {}")
    assert rows_of(mysql, copy)[0][2].year == 2020


@pytest.mark.parametrize(
    ("query", "says"),
    [
        ("select id, v from {} where tenant = 1", "reads the column tenant"),
        ("select id, v from {} c where c.v < 5", "might not meet"),
        ("select id, v from {} c where c.v > 5", ""),
    ],
)
def test_a_new_row_must_meet_the_copy_s_condition(engine, write, query, says):
    source, copy = (
        engine.table("id integer, v integer", ["1, 9"]),
        engine.table("id integer, v integer, tenant integer", []),
    )
    why = write(engine, source, copy, query)
    assert (says in why, bool(why)) == (True, bool(says))


def test_each_script_of_a_reconciliation_has_the_changes_that_it_needs(postgres, mysql, cli, tmp_path):
    rows = {postgres: (["2"], ["1, 2", "3, 2"]), mysql: (["1"], ["1, 1", "2, 1"])}
    for engine, (parents, children) in rows.items():
        engine.execute(
            "create table mended_parent (id integer primary key)",
            "create table mended_child (id integer primary key, p integer not null references mended_parent (id)"
            " on delete cascade)",
            *(f"insert into mended_parent values ({each})" for each in parents),
            *(f"insert into mended_child values ({each})" for each in children),
        )
    command = ["reconcile", "postgres", "mysql", "--tables", "mended_*"]
    assert "The script also mends" in cli(*command, "--repair-path", tmp_path / "mend.sql")[1]
    for name in ("child", "parent"):
        assert run_script(mysql, tmp_path / f"mend.mended_{name}.sql") == ""
        assert cli(*command)[0] == 0


def test_sql_server_reads_a_time_in_any_language():
    engine = registry.engines()["mssql"]
    field = Field("at", "[at]", engine.dialect.type_kind("datetime"), "datetime")
    written = engine.changes(engine.predicates(engine.dialect)).value(parse.moment("2025-03-04 10:00:00"), field)
    assert written == "cast(cast(N'2025-03-04 10:00:00' as datetime2) as datetime)"


@pytest.mark.parametrize("name", ["mssql", "oracle", "snowflake", "redshift"])
def test_the_catalog_queries_of_engines_without_a_server_parse(name):
    import sqlglot

    engine = registry.engines()[name]
    side_effects = engine.changes.side_effects(engine.dialect, None, ("a schema", "it's"))
    for template in filter(None, (getattr(side_effects, each) for each in vars(SideEffects) if each.endswith("_sql"))):
        assert sqlglot.parse_one(side_effects.sql(template), read=engine.dialect.name).key in ("select", "union")

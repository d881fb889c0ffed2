"""``diff`` on manifests that the tests write: what is never a pass, what is never shown, and the comment's form."""

import json

import duckdb
import pytest
from markdown_it import MarkdownIt

from cat_airflow.loaders.formats.dbt.changes import changed_models
from cat_airflow.publish.formats.diff import diff_markdown
from cat_airflow.publish.sinks.file import FORMATS
from cat_airflow.run.reconciliation.builds import ModelDiff, Standing
from cat_airflow.spec.model_change import ModelChange
from cat_airflow.spec.result import ColumnTotal, Result, Totals
from tests.support.dbt_changes import Written

ONE = "select 1 as id, 5 as total"


@pytest.fixture
def builds(tmp_path):
    return Written(tmp_path / "old", "prod"), Written(tmp_path / "new", "ci")


@pytest.fixture
def model(builds, dbt_database):
    """Declares a model in both builds, and makes each a view of its query."""
    dbt_database.execute("create schema prod", "create schema ci")

    def model(name, *queries, edited=True, **more):
        for place, query in zip(builds, queries, strict=True):
            place.node(name, place.schema if edited else "", **more)
            if query:
                dbt_database.execute(f'create view {place.schema}."{name}" as {query}')

    return model


@pytest.fixture
def diff(builds, cli):
    return lambda *flags, **run: cli("diff", builds[0].save(), builds[1].save(**run), *flags)


def row_of(name, printed):
    return next(line for line in printed.splitlines() if line.startswith(f"| ` {name} `")).split(" | ")[1:]


def reasons(builds):
    return {change.name: list(change.reasons) for change in changed_models(*(each.save() for each in builds))}


def test_the_comment(model, diff, tmp_path):
    rows = "select i as id, {} as total{} from generate_series(1, {}) i"
    model("orders", rows.format("2.50", ", 0 as gone", 1000), rows.format("2.50 + (i = 7)::int", "", 998), key=["id"])
    model("daily", ONE, ONE, edited=False, parents=["orders"])
    model("untouched", ONE, "select 2 as id", edited=False)
    status, printed = diff("--output", tmp_path / "diff.md")
    comment = (tmp_path / "diff.md").read_text()
    assert (status, printed.startswith(comment)) == (1, True)
    assert comment.splitlines()[:6] == [
        "### Data diff of 2 models: 1 different, 1 the same",
        "",
        "| Model | Why | Result | Rows | Columns | Sums |",
        "|---|---|---|---|---|---|",
        "| ` orders ` | SQL | **1 changed, 2 removed** | 1,000 → 998 | removed ` gone ` | ` total ` -4.00 (-0.2%) |",
        "| ` daily ` | after ` orders ` | same | 1 |  |  |",
    ]
    assert "| ` total ` | 1 | 2,500.00 | 2,496.00 | -4.00 (-0.2%) |" in comment


def test_equal_rows_stay_in_the_database(model, diff, monkeypatch):
    def refuse(*_):
        raise AssertionError("The rows were streamed.")

    monkeypatch.setattr("cat_airflow.run.query.strategy.stream", refuse)
    model("orders", ONE, ONE, key=["id"])
    assert diff()[0] == 0


@pytest.mark.parametrize("has_changed", [False, True])
def test_every_format_is_written(model, diff, tmp_path, has_changed):
    model("orders", ONE, "select 1 as id, 6 as total", edited=has_changed)
    status, printed = diff(*(f"--output={tmp_path}/out{suffix}" for suffix in FORMATS))
    assert (status, "no model has changed" in printed) == (has_changed, not has_changed)
    assert len(list(tmp_path.glob("out.*"))) == len(FORMATS)


@pytest.mark.parametrize(
    ("run", "says"),
    [
        ({"statuses": {}}, "did not select it"),
        ({"statuses": {"orders": "error"}}, "its status was 'error'"),
        ({"statuses": {"orders": "skipped"}}, "its status was 'skipped'"),
        ({"statuses": {"orders": "success"}, "empty": True}, "--empty"),
        ({"statuses": {"orders": "success"}, "sample": {"start": "2031"}}, "--sample"),
        ({"statuses": {"orders": "success"}, "which": "clone"}, "did not select it"),
    ],
)
def test_a_table_left_from_an_older_build_is_no_pass(model, diff, run, says):
    model("orders", ONE, ONE)
    status, printed = diff(**run)
    assert (status, row_of("orders", printed)[1], says in printed) == (1, "**Error**: not built", True)


def test_without_results_the_manifest_tells_what_was_built(model, diff):
    model("built", ONE, ONE, build_path="target/run/built.sql")
    model("stale", ONE, ONE)
    status, printed = diff()
    assert (status, row_of("built", printed)[1], row_of("stale", printed)[1]) == (1, "same", "**Error**: not built")


def test_the_results_of_another_command_are_passed_over(model, diff, builds):
    model("orders", ONE, ONE)
    builds[1].save({"orders": "error"})
    path = builds[1].folder / "run_results.json"
    path.write_text(path.read_text().replace('"ci"', '"earlier"'))
    assert diff()[0] == 0
    path.write_text("{")
    assert diff()[0] == 2


@pytest.mark.parametrize("edited", [False, True])
@pytest.mark.parametrize("how", ["missing", "deferred", "same place"])
def test_a_model_is_never_compared_with_itself(model, diff, builds, how, edited):
    model("orders", ONE, ONE)
    model("daily", ONE, None, edited=edited, parents=["orders"], deferred=how == "deferred")
    if how != "missing":
        builds[1].nodes["model.shop.daily"]["relation_name"] = "PROD.daily"
    status, printed = diff()
    outcome = f"{'**Error**' if edited else 'not compared'}: {how if how == 'same place' else 'not built'}"
    assert (status, row_of("daily", printed)[1]) == (edited, outcome)


def test_two_connections_may_lead_to_one_table(model, diff, builds, connect, dbt_database):
    model("orders", ONE, None)
    builds[1].nodes["model.shop.orders"]["relation_name"] = "prod.orders"
    connect("alias", **dbt_database.fields | {"host": "localhost"})
    assert row_of("orders", diff("--connection", "new=alias")[1])[1] == "not compared: same name"


def test_another_database_is_not_taken_for_the_connections_own(model, diff, builds, dbt_database):
    model("orders", ONE, None)
    for place, database in zip(builds, (dbt_database.database, "elsewhere"), strict=True):
        place.nodes["model.shop.orders"]["relation_name"] = f'"{database}"."prod"."orders"'
    status, printed = diff()
    assert (status, "cross-database" in printed) == (1, True)


@pytest.mark.parametrize(("total", "outcome"), [(5, "same"), (6, "**1 changed**")])
def test_two_files_with_the_same_names(builds, diff, connect, tmp_path, total, outcome):
    for place, name, value in zip(builds, ("old", "new"), (5, total), strict=True):
        with duckdb.connect(tmp_path / f"{name}_file.duckdb") as database:
            database.execute(f"create table orders as select 1 as ID, {value}::float as total")
        connect(name, conn_type="duckdb", host=str(tmp_path / f"{name}_file.duckdb"))
        place.node("orders", name, key=["id"], relation_name='"main"."orders"')
    printed = diff("--connection", "old=old", "--connection", "new=new")[1]
    assert row_of("orders", printed)[1] == outcome
    assert ("| ≈ 5 | ≈ 6 | +1 (+20%) |" in printed) == (total == 6)


def test_two_empty_tables_prove_nothing(model, diff):
    model("orders", f"{ONE} where false", f"{ONE} where false")
    assert row_of("orders", diff()[1])[1] == "not compared: no rows"


@pytest.mark.parametrize(
    ("query", "columns"),
    [
        ("select 1 as id, 5 as total, 0 as more", "new ` more `"),
        ("select 1 as id, 5 as to_tal", "removed ` total `, new ` to_tal `"),
        ("select 1 as id, '5' as total", "` total ` ` int4 ` → ` text `"),
        ("select 1 as other", "removed ` id `, removed ` total ` and 1 more"),
    ],
)
def test_other_columns_are_a_difference(model, diff, query, columns):
    model("orders", ONE, query)
    status, printed = diff()
    assert (status, row_of("orders", printed)[1:4:2]) == (1, ["**other columns**", columns])


def test_columns_can_be_left_out(model, diff):
    model("orders", f"{ONE}, 1 as _loaded", f"{ONE}, 2 as _loaded, 3 as _run")
    status, printed = diff("--ignore-columns", "_*")
    assert (status, "Columns left out: ` _* `." in printed) == (0, True)


def test_keys_that_do_not_hold(model, diff):
    model("repeated", ONE, f"{ONE} union all {ONE}", key=["id"])
    model("lost", f"{ONE}, 1 as code", "select 1 as id, 6 as total", key=["code"])
    printed = diff()[1]
    assert row_of("repeated", printed)[1] == "**1 added**"
    assert "The key is repeated in the second set (for example 1)" in printed
    assert row_of("lost", printed)[1] == "**1 added, 1 removed** (no key)"
    assert "the rows are compared as sets" in printed


@pytest.mark.parametrize("marking", [0, 1], ids=["old", "new"])
@pytest.mark.parametrize("mark", [{"columns": {"salary": {"name": "salary", "tags": ["pii"]}}}, {"tags": ["pii"]}])
def test_what_either_manifest_masks_is_withheld(model, diff, builds, tmp_path, marking, mark):
    queries = "select 1 as id, 731337 as salary", "select 1 as id, 942424 as salary"
    model("staff", *queries, key=["id"], columns={"salary": {"name": "salary"}})
    model("later", *queries, edited=False, parents=["staff"], key=["salary"])
    builds[marking].nodes["model.shop.staff"] |= mark
    status, printed = diff("--output", tmp_path / "diff.json")
    shown = (printed + (tmp_path / "diff.json").read_text()).replace(",", "")
    assert (status, row_of("staff", printed)[1]) == (1, "**1 changed**")
    assert not any(number in shown for number in ("731337", "942424", "211087"))


@pytest.mark.parametrize(
    "sql",
    [
        {"compiled_code": "with s as (select id, salary as pay from staff) select id, pay as wage, total from s"},
        {"compiled_code": "select id, (to_jsonb(s) ->> 'sal' || 'ary')::int as wage, total from staff s"},
        {"raw_code": "{{ config(x=1) }} select id, {{ cents('salary') }} as wage, total from {{ ref('staff') }}"},
    ],
)
def test_a_mark_follows_its_column_to_other_names(model, diff, builds, sql):
    builds[0].node("staff", columns={"salary": {"name": "salary", "tags": ["pii"]}})
    builds[1].node("staff")
    for place in builds:
        place.node("wages", parents=["staff"], **sql)
    queries = "select 1 as id, 731337 as cost, 5 as total", "select 1 as id, 942424 as cost, 6 as total"
    model("later", *queries, parents=["wages"], compiled_code="select id, wage * 12 as cost, total from wages")
    printed = diff()[1].replace(",", "")
    assert row_of("later", printed)[-1] == "` total ` +1 (+20%) |"
    assert not any(number in printed for number in ("731337", "942424", "211087"))


@pytest.mark.parametrize(
    ("sql", "masks"),
    [
        ("select id, count(salary) as n from staff where salary > 0 group by 1", {"salary"}),
        ("select * from staff union all select * from others", {"salary"}),
        ("select id, abs(salary) from staff", {"salary", "id", "*"}),
        ("select salary wage operator pg_catalog", {"salary", "wage", "*", "select", "operator", "pg_catalog"}),
    ],
)
def test_a_column_that_is_lost_track_of_masks_its_model(builds, sql, masks):
    for place in builds:
        place.node("staff", columns={"salary": {"name": "salary", "tags": ["pii"]}})
        place.node("wages", place.schema, ["staff"], compiled_code=sql)
        place.node("later", "", ["wages"])
    wages, later = changed_models(*(each.save() for each in builds))
    assert (set(wages.masks), set(later.masks)) == (masks, masks - {"*"})


def test_a_name_that_suggests_a_person_is_withheld(model, diff):
    query = "select 'ann@example.com' as email, {} as phone, '{}' as status"
    model("people", query.format(731337, "open"), query.format(942424, "paid"), key=["email"])
    printed = diff()[1].replace(",", "")
    assert (row_of("people", printed)[1], "paid" in printed) == ("**1 changed**", True)
    assert not any(value in printed for value in ("example.com", "731337", "942424", "211087"))


def test_names_and_values_stay_text(model, diff):
    odd = "a|b`\\|<img src=x> @all\n# [x](y)"
    query = f"""select 1 as id, {{0}} as "{odd}", '{{0}}```\n</details><img src=x>' as note"""
    model("<b>|_o_", query.format(1), query.format(2), key=["id"])
    page = MarkdownIt("commonmark").enable("table").render(diff()[1].partition("Failed  ")[0])
    assert not any(tag in page for tag in ("<img", "<b>", "<a ", "<em>", "<h1>"))
    assert (page.count("</details>"), page.count("<code>+1"), page.count("+1 (+100%)</td>")) == (1, 0, 2)


@pytest.mark.parametrize("models", [30, 150, 3000])
def test_a_large_project_fits_into_a_comment(models):
    columns = [ColumnTotal(name=f"column_{at}" * 4, position=at, differences=1) for at in range(8)]
    totals = Totals(equal=0, changed=1, only_in_first=0, only_in_second=0, columns=columns)
    result = Result(verdict="Failed", message="x" * 20_000, differences=1, totals=totals)
    diffs = [ModelDiff(ModelChange(f"m{at}", None, None, ["SQL"]), result, Standing.DIFFERS) for at in range(models)]
    comment = diff_markdown([*diffs, ModelDiff(ModelChange("broken", None, None, ["SQL"]))])
    assert 40_000 < len(comment) <= 65_536
    assert comment.splitlines()[4].startswith("| ` broken `")
    assert comment.count("<details>") == comment.count("</details>")
    assert ("more models:" in comment, "no room for all details" in comment) == (models == 3000, True)


def test_an_interruption_leaves_no_pass_behind(model, diff, tmp_path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr("cat_airflow.cli.diff.wait", interrupt)
    model("slow", *["select 1 as id from pg_sleep(600)"] * 2)
    assert diff("--output", tmp_path / "diff.md")[0] == 130
    assert row_of("slow", (tmp_path / "diff.md").read_text())[1] == "**Error**"


def test_a_missing_connection_or_old_table_is_an_error(model, diff):
    model("orders", None, ONE)
    for flags, says in (([], "the old table prod.orders"), (["--connection", "dbt=none"], "is not defined")):
        status, printed = diff(*flags)
        assert (status, row_of("orders", printed)[1], says in printed) == (1, "**Error**", True)


def test_mistakes_in_the_call(cli, builds, tmp_path):
    old, new = (each.save() for each in builds)
    assert cli("diff", old, old) == (2, f"{old}: It is given as both manifests, so no change could ever show.\n")
    assert cli("diff", old, new, "--connection", "dwh=x")[0] == 2
    assert cli("diff", old, tmp_path / "none.json")[0] == 2
    new.write_text(json.dumps(json.loads(new.read_text()) | {"nodes": {"a": {"resource_type": "model"}}}))
    assert cli("diff", old, new)[0] == 2


@pytest.mark.parametrize(
    ("macro", "package", "model", "is_used"),
    [
        ("cents", "shop", {"raw_code": "{% if execute %}{{ outer() }}{% endif %}"}, True),
        ("cents", "shop", {"raw_code": "{# cents() #} select cents(1)"}, False),
        ("cents", "shop", {"config": {"post-hook": [{"sql": "{{ cents() }}"}]}}, True),
        ("postgres__round", "shop", {"raw_code": "{{ utils.round() }}"}, True),
        ("snowflake__round", "shop", {"raw_code": "{{ utils.round() }}"}, False),
        ("default__round", "utils", {"raw_code": "{{ utils.round() }}"}, True),
        ("ref", "shop", {"raw_code": "{{ ref('a') }}"}, True),
        ("cents", "utils", {"raw_code": "{{ outer() }}"}, False),
        ("materialization_table_default", "shop", {}, True),
        ("materialization_table_default", "dbt", {}, False),
    ],
)
def test_calls_that_the_manifest_does_not_list(builds, macro, package, model, is_used):
    for place in builds:
        place.macro("outer", "{{ cents() }}")
        place.macro("round", "{{ adapter.dispatch('round', 'utils')() }}", package="utils")
        place.macro(macro, place.schema, package=package)
        place.node("orders", **model)
    assert reasons(builds) == ({"orders": [f"macro {macro}"]} if is_used else {})


def test_what_a_variable_changes_counts_and_the_target_does_not(builds):
    for place, rate in zip(builds, (1, 2), strict=True):
        place.node("raw", kind="seed", config={"schema": place.schema, "tags": [place.schema]}, unrendered_config={})
        reading = f'from "{place.schema}"."raw"'
        place.node("plain", "x", ["raw"], compiled_code=f"select 1 {reading}")
        place.node("taxed", "x", ["raw"], compiled_code=f"select {rate} {reading}")
        place.node("growing", "{% if is_incremental() %}", compiled_code=f"select {rate}")
        place.node("large", kind="seed", checksum={"name": "path", "checksum": "seeds/large.csv"})
        place.node("history", f"select {rate}", kind="snapshot")
        place.node("events", kind="source", source_name="app", identifier=f"events_{rate}")
        place.node("visits", "x", ["events"])
    assert reasons(builds) == {
        "taxed": ["compiled SQL"],
        "large": ["file too large to hash"],
        "history": ["SQL"],
        "visits": [],
    }


def test_an_ephemeral_models_change_is_that_of_its_readers(builds):
    for place in builds:
        place.node("inner", place.schema, config={"materialized": "ephemeral"})
        place.node("outer", "x", ["inner"], config={"materialized": "ephemeral"})
        place.node("orders", "x", ["outer"])
    assert reasons(builds) == {"orders": ["ephemeral outer"]}

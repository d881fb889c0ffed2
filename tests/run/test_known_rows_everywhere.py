"""Known rows on each engine, in key ranges and in a reconciled table."""

import sqlite3
from contextlib import closing
from datetime import date

import pyarrow

from cat_airflow import run_suite, run_test
from cat_airflow.history.connection import require_history
from cat_airflow.run.query.merge import merge_ranges
from cat_airflow.spec.base_test import RowMemory
from cat_airflow.spec.findings import Findings, KeyRange, KnownRows, Sifted
from cat_airflow.spec.query_test import QueryTest
from tests.support.acceptances import accept


def test_keys_of_numbers_and_dates_on_every_kind_of_check(engine, tmp_path):
    engine.execute("create table known_t (id integer, d date, v integer, p integer)")
    try:
        rows = "(1, '2031-01-01', 1, 1), (7, '2031-01-02', null, 2), (7, '2031-01-03', null, 2)"
        engine.execute(f"insert into known_t values {rows}")
        (tmp_path / "known.csv").write_text("D;Id\r\n2031-01-02;7.0\r\n2031-01-04;7\r\n")
        checks = ["Not null: v", "Unique: p", "References: {Columns: p, Table: known_t, To: v}"]
        listed = "".join(f"  - {check}\n    Known rows: known.csv\n" for check in checks)
        suite = tmp_path / "suite.cat.yaml"
        suite.write_text(f"Tables:\n- Table: known_t\n  Data source: {engine.name}\n  Key: id, d\n  Checks:\n{listed}")
        results = run_suite(suite)
    finally:
        engine.execute("drop table known_t")
    assert [result.differences for result in results] == [1, 1, 1], [result.message for result in results]
    for result in results:
        assert result.summary.endswith("1 known row remains, and 1 was mended.")
        assert result.sample.rows[0].cells[:2] == ["7", "2031-01-03"]


def test_a_swapped_row_is_not_accepted_by_any_kind_of_check(engine, connect, tmp_path, suite, cli):
    connect("cat_history", conn_type="sqlite", host=str(tmp_path / "history.db"))
    connect("elsewhere", **engine.fields)
    rows = ["1, '2031-01-01', 'x', 'x'", "7, '2031-01-02', null, 'y'", "8, '2031-01-02', null, 'y'"]
    table = engine.table("id integer, d date, v varchar(9), p varchar(9)", rows)
    checks = [
        "Count: {Breaking: {Not null: v}, Is: '= 0'}",
        f"No rows: 'select d, id from {table} where v is null'",
        f"Same rows: {{Query: select * from {table} where id = 1}}",
        f"References: {{Columns: p, Table: {table}, To: v}}, Allowed lag: 0.01s",
        f"References: {{Columns: [p, d], Table: {table}, To: [v, d], Data source: elsewhere}}",
        "Measure: {Of: count(v), Is: '> 0'}, Per: id, Mask columns: id",
    ]
    listed = ", ".join(f"{{{check}}}" for check in checks)
    path = suite(f"Tables: [{{Table: {table}, Data source: {engine.name}, Key: [id, d], Checks: [{listed}]}}]")

    def run():
        _, output = cli("run", path)
        history = require_history()
        results = history.results([test.latest.id for test in history.tests([""])]).values()
        assert len(results) == len(checks), output
        return results

    for result in run():
        accept(require_history(), result)
    assert {result.status for result in run()} == {"Accepted"}
    engine.execute(f"update {table} set id = 9 where id = 8")
    for result in run():
        assert result.blocks and "but not for 1 new row." in result.message, result.message


def test_dates_in_a_spreadsheet_s_own_form_are_an_error(tmp_path):
    (path := tmp_path / "known.csv").write_text("d\n02.01.2031\n")
    rows = pyarrow.table({"d": [date(2031, 1, 2)]})
    result = run_test(expectation="set is empty", data=rows, key="d", known_rows=str(path))
    assert result.verdict == "Error"
    assert "Write them in ISO form" in result.message


def test_key_ranges_add_up_the_known_rows_that_remain():
    parts = []
    for covered, remaining in ((KeyRange(None, 5), 1), (KeyRange(5, None), 2)):
        sifted = Sifted(known=KnownRows(listed=4, remaining=remaining))
        parts.append(Findings.model_validate(Findings(covered=covered, sifted=sifted).model_dump(mode="json")))
    assert merge_ranges(QueryTest.model_construct(), parts).sifted.known == KnownRows(listed=4, remaining=3)


def test_a_reconciled_table_goes_by_its_primary_key(connect, tmp_path):
    for name, rows in (("old", "(1, 1), (2, 2), (3, 3)"), ("new", "(1, 0), (3, 0), (4, 4)")):
        connect(name, conn_type="sqlite", host=str(tmp_path / name))
        with closing(sqlite3.connect(tmp_path / name)) as database:
            database.executescript(f"create table t (id integer primary key, v integer); insert into t values {rows}")
    (tmp_path / "known.csv").write_text("id\n1\n2\n4\n")
    suite = tmp_path / "suite.cat.yaml"
    sources = "Name: r, First data source: old, Second data source: new"
    suite.write_text(f"Reconcile:\n- {{{sources}, Overrides: {{t: {{Known rows: known.csv}}}}}}")
    (result,) = run_suite(suite)
    assert result.summary.endswith("1 difference found. 3 known rows remain, and 0 were mended.")
    assert result.sample.rows[0].cells[0] == "3"
    assert result.loosened_by == [f"Known rows: {tmp_path / 'known.csv'}"]


def test_a_key_range_that_left_no_hashes_has_no_accepted_row():
    test = QueryTest.model_construct(row_memory=RowMemory(b"secret", "a" * 16 + "b" * 16), counts_on=True)
    hashed = Findings(covered=KeyRange(None, 5), differences=1, sifted=Sifted(hashes="a" * 16))
    sifted = merge_ranges(test, [hashed, Findings(covered=KeyRange(5, None), differences=1)]).sifted
    assert (sifted.not_accepted, sifted.hashes) == (1, "")

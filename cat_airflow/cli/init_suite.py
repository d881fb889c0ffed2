"""``cat-airflow init``: print a first suite. Each check is run first, and one that does not pass is commented out."""

import sys
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, TextIO

import yaml

from cat_airflow.checks.base.table_test import CheckTest
from cat_airflow.checks.table.scan import is_outage
from cat_airflow.checks.table.table import Table
from cat_airflow.cli.arguments import BACKTEST_DAYS
from cat_airflow.cli.proposals import Proposal, from_catalog, from_rows, one_or_all, written_name
from cat_airflow.engines.catalog import KeyKind, TableKind
from cat_airflow.engines.connections import from_airflow
from cat_airflow.loaders.compile import build_check
from cat_airflow.loaders.entries.table import read_table
from cat_airflow.loaders.properties import Surroundings
from cat_airflow.message.backtest import backtest_summary, sight_lines
from cat_airflow.message.cells import harmless
from cat_airflow.run.backtest import backtest
from cat_airflow.run.judge import judge
from cat_airflow.run.table_checks import findings_of, run_together
from cat_airflow.runtime.session import Session, error_text
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.options import SetSpec, has_jinja
from cat_airflow.spec.run_date import RunDate
from cat_airflow.spec.spelling import did_you_mean, spelled
from cat_airflow.spec.tables import read_table_name

_WIDTH = 110
_INDENT = " " * 6


def print_suite(conn_id: str, names: Sequence[str], schema: str | None, file: TextIO, *, profile: bool) -> bool:
    """Print the suite, and return whether that worked."""
    try:
        session = Session(cache(from_airflow))  # Only queries on one and the same Database share a connection.
        with session.keeping_connections():
            drafter = _Drafter(session, conn_id, profile)
            tables = [drafter.find(name, schema) for name in names] or drafter.all_tables(schema)
            entries = ["\n".join(drafter.entry(*table)) for table in dict.fromkeys(tables)]
    except Exception as error:
        print(error_text(error), file=sys.stderr)
        return False
    source = "the catalog and the rows" if profile else "the catalog"
    print(f"# A first suite, from {source}. Keep what must always be true, and add what else you know.", file=file)
    print("# To check only a run's own day, give a table a line such as   Where: day = '{{ tested_day }}'", file=file)
    print(f"Defaults:\n  Data source: {_flow(conn_id)}\n\nTables:", file=file)
    print("\n\n".join(entries), file=file)
    return True


class _Drafter:
    def __init__(self, session: Session, conn_id: str, profile: bool) -> None:
        self._conn_id = conn_id
        self._profile = profile
        self._session = session
        self._database = self._session.query(SetSpec("catalog's", conn_id, "", None, None)).database
        self._catalog = self._session.catalog(self._database, f"the catalog of {conn_id!r}")

    def all_tables(self, schema: str | None) -> list[tuple[str | None, str]]:
        schema = schema and self._catalog.schema_named(schema)
        if tables := [
            (schema, table.name) for table in self._catalog.tables(schema) if table.kind is not TableKind.VIEW
        ]:
            return tables
        raise CatTestError(f"There is no table in {schema or self._catalog.default_schema()!r}. Try --schema.")

    def find(self, typed: str, schema: str | None) -> tuple[str | None, str]:
        *within, name = read_table_name(typed)
        if len(within) > 1:
            raise CatTestError(f"{typed}: the catalog is that of the connection's database. Give schema.table.")
        schema = self._catalog.schema_named(within[0] if within else schema) if within or schema else None
        names = [table.name for table in self._catalog.tables(schema)]
        if not (found := spelled(name, names)):
            raise CatTestError(f"There is no table {typed!r}.{did_you_mean(name, names)}")
        return schema, found

    def entry(self, schema: str | None, name: str) -> Iterator[str]:
        columns, keys = self._catalog.columns(schema, name), self._catalog.keys(schema, name)
        own_schema = None if schema else self._catalog.default_schema()
        proposals = from_catalog(columns, keys, own_schema, is_exact=self._profile)
        title = written_name(schema, name)
        for restriction in self._catalog.restrictions(schema, name):
            yield f"  # {harmless(title)} is left out. {harmless(restriction.sentence)}"
            return
        if self._profile:
            table = Table(self._session, self._database, read_table_name(title), f"the table {title}")
            proposals += from_rows(table, keys, columns)
        yield f"  - Table: {_flow(_as_data(title))}"
        for key in (key for key in keys if key.kind is KeyKind.PRIMARY):
            yield f"    Key: {_flow(one_or_all(key.columns))}"
        yield "    Checks:"
        for proposal, objection in zip(proposals, self._objections(title, proposals), strict=True):
            lines = _lines(proposal)
            if objection:
                lines = [f"# {line}" for line in (f"Not so today: {objection}", *lines)]
            elif "Watch" in proposal:
                lines = [*(f"# {line}" for line in self._backtest(title, proposal)), *lines]
            yield from (_INDENT + line for line in lines)

    def _compiled(self, title: str, proposals: Sequence[Proposal]) -> list[tuple[int, CheckTest]]:
        """Return the tests of these proposals, each with its proposal's position. They show no data."""
        checks = [{**proposal, "test_case": str(at)} for at, proposal in enumerate(proposals)]
        entry = {"table": title, "conn_id": self._conn_id, "maximum_errors_logged": 0, "checks": checks}
        drafts, surroundings = read_table(entry).checks, Surroundings(self._session)
        return [(int(draft.profile.test_case), build_check(draft, surroundings)) for draft in drafts]

    def _backtest(self, title: str, proposal: Proposal) -> list[str]:
        """Return the lines that say how a Watch would have done."""
        ((_, test),) = self._compiled(title, [proposal])
        ((_, findings, error),) = backtest([test], self._session, RunDate(), BACKTEST_DAYS)
        if error:
            return [f"No backtest: {error.splitlines()[0]}"]
        return [f"Backtest: {backtest_summary(findings)}", *sight_lines(findings.values())]

    def _objections(self, title: str, proposals: Sequence[Proposal]) -> list[str]:
        """Return for each proposal why it does not pass, if it does not."""
        objections = [""] * len(proposals)
        # A Watch only warns, and is worth having whatever it says of today.
        tests = [(at, test) for at, test in self._compiled(title, proposals) if not test.check.is_by_days]
        for (at, _), run in zip(tests, run_together([test for _, test in tests], self._session), strict=True):
            if run.error and is_outage(run.error):  # It says nothing against the check.
                raise run.error
            result = judge(run.test, findings_of(run))
            if result.blocks:
                objections[at] = result.summary
        return objections


def _lines(proposal: Proposal) -> list[str]:
    (key, value), *options = proposal.items()
    return [*_lines_of(key, _as_data(value)), *(f"  {name}: {_flow(option)}" for name, option in options)]


def _lines_of(key: str, value: Any) -> list[str]:
    if len(line := f"- {key}: {_flow(value)}") <= _WIDTH - len(_INDENT):
        return [line]
    if isinstance(value, dict):
        return [f"- {key}:", *(f"    {_flow(name)}: {_flow(item)}" for name, item in value.items())]
    return [f"- {key}:", *(f"    - {_flow(item)}" for item in value)]


def _as_data(value: Any) -> Any:
    """Braces in a name are not Jinja."""
    if isinstance(value, dict):
        return {name: _as_data(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_as_data, value))
    return f"{{% raw %}}{value}{{% endraw %}}" if has_jinja(value) else value


def _flow(value: Any) -> str:
    """Return YAML on one line."""
    style = None if str(value).isprintable() and "\\" not in str(value) else '"'
    text = yaml.safe_dump(
        [value], default_flow_style=True, default_style=style, sort_keys=False, allow_unicode=True, width=1 << 30
    )
    return text.strip()[1:-1]

"""The commands and their flags. The spellings in camel case are CAT's."""

import argparse
import os
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from cat_airflow.loaders.text.paths import refuse_windows_path
from cat_airflow.publish.sinks.file import FORMATS, FileSink
from cat_airflow.spec.version import __version__

BACKTEST_DAYS, _MOST_REPLAYED = 90, 730
_SUITES = (
    "a *.cat.yaml, *.odcs.yaml or SodaCL file, a folder of those, "
    "dbt's manifest.json, or a suite of Great Expectations as JSON"
)
OTHER_TOOLS = "dbt's manifest.json, a contract named *.odcs.yaml, a SodaCL file, or a suite of Great Expectations"


def parser() -> argparse.ArgumentParser:
    program = argparse.ArgumentParser(prog="cat-airflow", description="Run and check YAML suites of data tests.")
    program.add_argument("--version", action="version", version=__version__)
    commands = program.add_subparsers(dest="command", required=True)
    run = commands.add_parser(
        "run",
        help="run suites, with no scheduler and no Airflow database",
        epilog="Exit status: 0 passed, 1 a test failed or erred, 2 a suite is invalid.",
    )
    validate = commands.add_parser("validate", help="check suites without connecting")
    query = commands.add_parser("exec", help="print a query's rows, to check a connection")
    backtest = commands.add_parser(
        "backtest",
        help="replay the checks by day on a table's last days, to see how often they would alarm",
        epilog="Exit status: 0 whatever the checks would have said, 1 one could not be replayed, 2 a suite is invalid.",
    )
    for command, count in ((run, "+"), (validate, "+"), (query, "*"), (backtest, "+")):
        command.add_argument("paths", metavar="PATH", nargs=count, type=Path, help=_SUITES)
        _add_assignments(command, "--connection", "NAME=CONN_ID", "use this Airflow connection for a data source")
    for command in (run, query, backtest):
        _add_assignments(command, "--var", "NAME=VALUE", "for Jinja")
    _add_run_flags(run)
    _add_filters(backtest)
    backtest.add_argument(
        "--days",
        metavar="COUNT",
        type=_replayed_days,
        default=BACKTEST_DAYS,
        help="how many days to replay, 90 by default",
    )
    backtest.add_argument(
        "--until", metavar="DAY", type=_day, help="the last day to replay, by default the table's last whole one"
    )
    query.add_argument(
        "-d", "--data-source", "--dataSource", metavar="SOURCE", required=True, help="or a connection id"
    )
    query.add_argument("-c", "--command", dest="query", required=True, help="SQL, or a path in a YAML source")
    query.add_argument("--limit", metavar="ROWS", type=_count, default=100, help="print no more rows; 100 by default")
    convert = commands.add_parser("convert", help="print the tests of dbt, ODCS, Soda or Great Expectations as a suite")
    convert.add_argument("path", metavar="PATH", type=Path, help=OTHER_TOOLS)
    _add_assignments(convert, "--connection", "NAME=CONN_ID", "of a contract's servers, take the one of this name")
    _add_reconcile(commands)
    _add_diff(commands)
    _add_init(commands)
    _add_coverage(commands)
    _add_history(commands)
    return program


def _add_reconcile(commands: Any) -> None:
    reconcile = commands.add_parser("reconcile", help="compare every table of two databases; it needs no file")
    add = reconcile.add_argument
    for side in ("first", "second"):
        add(f"{side}_conn_id", metavar=f"{side.upper()}_CONN_ID", help="an Airflow connection")
        add(f"--{side}-schema", metavar="NAME", help="by default, the connection's own")
    add("--tables", metavar="PATTERNS", action="append", help="names or patterns, with commas; by default, *")
    add("--except", dest="except_", metavar="PATTERNS", action="append", help="tables to leave out")
    add("--key", metavar="COLUMNS", action="append", help="pairs the rows of each table that has these columns")
    add("--ignore-columns", metavar="PATTERNS", action="append", help="columns to leave out wherever they are")
    add("--mask-columns", metavar="PATTERNS", action="append", help="columns that are compared but never shown")
    add("--maximum-errors-logged", metavar="ROWS", type=_count, help="differences shown for a table; 0 shows no data")
    add("--allowed-lag", metavar="TIME", help="how far the second side may be behind, such as 30s")
    add("--pushdown", action="store_true", default=None, help="compare hashes, and read only the rows that differ")
    add("--repair-path", metavar="FILE", help="a .sql file for each table, with statements that would mend it")
    add("--threads", metavar="COUNT", type=_count, help="tables compared at once; 4 by default")
    _add_output(reconcile)


def _add_diff(commands: Any) -> None:
    diff = commands.add_parser(
        "diff",
        help="compare the changed models of two dbt builds, and print Markdown for a pull request",
        epilog="Exit status: 0 no difference was found, 1 a model differs or erred, 2 a manifest is invalid.",
    )
    add = diff.add_argument
    add("old", metavar="OLD_MANIFEST", type=Path, help="manifest.json of the build before the change")
    add("new", metavar="NEW_MANIFEST", type=Path, help="manifest.json of the build with the change")
    _add_assignments(diff, "--connection", "NAME=CONN_ID", "NAME is dbt for both builds, or else old or new")
    add("--ignore-columns", metavar="PATTERNS", action="append", default=[], help="columns to leave out of each model")
    add("--maximum-errors-logged", metavar="ROWS", type=_count, default=5, help="shown for a model; 0 shows no data")
    add("--threads", metavar="COUNT", type=_count, help="models compared at once; 4 by default")
    _add_output(diff)


def _add_output(command: argparse.ArgumentParser) -> None:
    purpose = f"write {', '.join(FORMATS)}"
    command.add_argument("--output", metavar="FILE", type=_output, action="append", default=[], help=purpose)


def _add_init(commands: Any) -> None:
    add = commands.add_parser(
        "init", help="print a first suite of table checks, from a database's catalog"
    ).add_argument
    add("conn_id", metavar="CONN_ID", help="an Airflow connection")
    add("tables", metavar="TABLE", nargs="*", help="such as orders or sales.orders; by default, all of the schema")
    add("--schema", metavar="NAME", help="by default, the connection's own")
    add("--profile", action="store_true", help="also propose what the data bears out; the suite then holds values")


def _add_coverage(commands: Any) -> None:
    coverage = commands.add_parser("coverage", help="list the tables that no test of some suites reads")
    coverage.add_argument("conn_id", metavar="CONN_ID", help="an Airflow connection")
    coverage.add_argument("paths", metavar="PATH", nargs="+", type=Path, help=_SUITES)
    coverage.add_argument("--schema", metavar="NAME", help="by default, the connection's own")
    _add_assignments(coverage, "--connection", "NAME=CONN_ID", "use this Airflow connection for a data source")
    _add_assignments(coverage, "--var", "NAME=VALUE", "for Jinja")


def _add_history(commands: Any) -> None:
    history = commands.add_parser("history", help="look after the database of the connection cat_history")
    prune = history.add_subparsers(dest="action", required=True).add_parser("prune", help="delete old tries")
    which = prune.add_mutually_exclusive_group(required=True)
    which.add_argument("--older-than", metavar="DAYS", type=_days, help="such as 90 or 90d")
    which.add_argument("--test", metavar="ID", help="all of one test, by the id in its address on the results page")


def _days(text: str) -> timedelta:
    return timedelta(days=min(_count(text.removesuffix("d")), 36500))


def _replayed_days(text: str) -> int:
    if not 1 <= (days := _count(text.removesuffix("d"))) <= _MOST_REPLAYED:
        raise argparse.ArgumentTypeError(f"give 1 to {_MOST_REPLAYED} days")
    return days


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a day such as 2025-03-14") from None


def _add_filters(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("-f", "--filter", metavar="PATTERN", help="only tests whose full name holds this; * is any text")
    add("-i", "--include-tags", "--includeTags", metavar="TAGS", action="append", help="only tests with one of these")
    add("-e", "--exclude-tags", "--excludeTags", metavar="TAGS", action="append", help="no test with one of these")


def _add_run_flags(run: argparse.ArgumentParser) -> None:
    _add_filters(run)
    add = run.add_argument
    add("-n", "--no-outputs", "--noOutputs", action="store_true", help="write none of the suites' own outputs")
    _add_output(run)


def _add_assignments(command: argparse.ArgumentParser, flag: str, form: str, purpose: str) -> None:
    command.add_argument(flag, metavar=form, type=_assignment, action="append", default=[], help=purpose)


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    return name, value


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a count")
    return int(text)


def _output(path: str) -> FileSink:
    try:
        refuse_windows_path(path)
        return FileSink.at(path if "://" in path else os.path.abspath(path))
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"{path!r}: {error}") from None

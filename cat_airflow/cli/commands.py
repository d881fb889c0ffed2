"""The commands of ``cat-airflow``."""

import argparse
import os
import signal
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from datetime import date
from pathlib import Path

from cat_airflow.cli.arguments import OTHER_TOOLS, parser
from cat_airflow.cli.startup import libraries_are_loaded
from cat_airflow.loaders.entries.reconciliation import read_reconciliation
from cat_airflow.loaders.formats.dbt.changes import changed_models
from cat_airflow.loaders.keys import RECONCILE
from cat_airflow.loaders.layers import Layer
from cat_airflow.loaders.loader import Loader, Settings
from cat_airflow.loaders.loading import load
from cat_airflow.loaders.selection import Selection
from cat_airflow.loaders.suite import Suite
from cat_airflow.loaders.text.document import Problem, SuiteError
from cat_airflow.publish.outputs import load_for_run
from cat_airflow.publish.sink import Sink
from cat_airflow.reading.process import use_system_allocator
from cat_airflow.spec.options import InvalidOptionsError

PASSED, FAILED, INVALID, INTERRUPTED = 0, 1, 2, 130


def main(argv: Sequence[str] | None = None) -> int:
    args = parser().parse_args(argv)
    use_system_allocator()
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        commands = {"validate": _validate, "run": _run, "reconcile": _reconcile, "exec": _exec, "init": _init}
        commands |= {"coverage": _coverage, "history": _prune, "convert": _convert, "backtest": _backtest}
        commands |= {"diff": _diff}
        with _quiet_airflow():
            return PASSED if commands[args.command](args) else FAILED
    except SuiteError as error:
        print(error, file=sys.stderr)
        return INVALID
    except KeyboardInterrupt:
        print("Interrupted. The queries were cancelled.", file=sys.stderr)
        return INTERRUPTED


def _validate(args: argparse.Namespace) -> bool:
    suites = _load(args, Selection())
    tests = sum(len(draft.parts) for suite in suites for draft in suite.drafts if not draft.listing)
    print(f"No mistakes. Files: {len(suites)}, tests: {tests}.")
    return True


def _run(args: argparse.Namespace) -> bool:
    selection = Selection.of(args.include_tags, args.exclude_tags, args.filter)
    sinks = _load(args, selection)
    if args.no_outputs:
        sinks = {suite: [] for suite in sinks}
    from cat_airflow.cli.local_run import run_and_print

    return run_and_print(sinks, selection, dict(args.var), args.output)


def _convert(args: argparse.Namespace) -> bool:
    from cat_airflow.cli.convert import as_yaml, holds_a_secret

    suites = list(_load(argparse.Namespace(paths=[args.path], connection=args.connection), Selection()))
    if len(suites) != 1 or not suites[0].translation:
        raise SuiteError([Problem(args.path, 0, f"Give one file: {OTHER_TOOLS}.")])
    if holds_a_secret(suites[0].translation):
        advice = "Set it to a stand-in for this command, and write %NAME% in its place in the suite."
        raise SuiteError([Problem(args.path, 0, f"A variable with a secret's name would be printed. {advice}")])
    print(as_yaml(suites[0].translation), end="")
    return True


def _reconcile(args: argparse.Namespace) -> bool:
    own = {"name": f"{args.first_conn_id} to {args.second_conn_id}"}
    for name, value in vars(args).items():
        if value is not None and RECONCILE.name_of(name):
            own[name] = ",".join(value) if isinstance(value, list) else value
    suite = Suite(Path("reconcile").absolute(), threads=args.threads)
    try:
        suite.drafts.append(read_reconciliation(Layer(own), [], suite.path))
    except InvalidOptionsError as error:
        raise SuiteError([Problem(Path("reconcile"), 0, RECONCILE.describe(error.mistakes))]) from None
    from cat_airflow.cli.local_run import run_and_print

    return run_and_print({suite: []}, Selection(), {}, args.output)


def _diff(args: argparse.Namespace) -> bool:
    given = {name.casefold(): conn_id for name, conn_id in args.connection}
    for name in given.keys() - {"dbt", "old", "new"}:
        raise SuiteError([Problem(Path("diff"), 0, f"--connection takes dbt, old or new, and not {name!r}.")])
    conn_ids = [given.get(build) or given.get("dbt") or "dbt" for build in ("old", "new")]
    changes, file = changed_models(args.old, args.new), sys.stdout
    with redirect_stdout(sys.stderr):  # What Airflow logs must not get into the comment.
        from cat_airflow.cli.diff import print_diff

        libraries_are_loaded()
        return print_diff(changes, conn_ids, vars(args), args.output, file)


def _exec(args: argparse.Namespace) -> bool:
    """Without a path, the source is looked for in the suites of this folder, and then among Airflow's connections."""
    settings = Settings(dict(args.connection), checks_jinja=True)
    suites = load(args.paths or sorted(Path().glob("*.cat.y*ml")), settings) or [Loader(Path("exec"), settings).suite]
    defining = [suite for suite in suites if args.data_source.casefold() in suite.sources]
    from cat_airflow.cli.exec_query import print_rows
    from cat_airflow.cli.templates import open_at_the_desk

    suite = open_at_the_desk((defining or suites)[0], dict(args.var))
    return print_rows(suite, args.data_source, args.query, args.limit)


def _init(args: argparse.Namespace) -> bool:
    file = sys.stdout
    with redirect_stdout(sys.stderr):  # What Airflow logs must not get into the suite.
        from cat_airflow.cli.init_suite import print_suite

        libraries_are_loaded()
        return print_suite(args.conn_id, args.tables, args.schema, file, profile=args.profile)


def _coverage(args: argparse.Namespace) -> bool:
    suites = _load(args, Selection())
    from cat_airflow.cli.coverage import print_unread
    from cat_airflow.cli.templates import open_at_the_desk

    variables = {"ds": str(date.today()), **dict(args.var)}
    return print_unread(args.conn_id, args.schema, [open_at_the_desk(suite, variables) for suite in suites])


def _backtest(args: argparse.Namespace) -> bool:
    selection = Selection.of(args.include_tags, args.exclude_tags, args.filter)
    suites = _load(args, selection)
    from cat_airflow.cli.backtest import print_backtest
    from cat_airflow.cli.templates import open_at_the_desk

    opened = [open_at_the_desk(suite, dict(args.var)) for suite in suites]
    return print_backtest(opened, selection, args.days, args.until)


def _prune(args: argparse.Namespace) -> bool:
    from cat_airflow.cli.history import prune

    libraries_are_loaded()
    return prune(args.older_than, args.test)


def _load(args: argparse.Namespace, selection: Selection) -> dict[Suite, list[Sink]]:
    def warn(warning: Problem) -> None:
        print(f"Warning: {warning}", file=sys.stderr)

    return load_for_run(args.paths, Settings(dict(args.connection), checks_jinja=True), selection, warn)


@contextmanager
def _quiet_airflow() -> Iterator[None]:
    """Within it, importing Airflow prints nothing and leaves nothing behind."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    os.environ.setdefault("AIRFLOW__LOGGING__LOGGING_LEVEL", "ERROR")
    with tempfile.TemporaryDirectory(prefix="cat-airflow-") as home:
        if not Path("~/airflow").expanduser().exists():  # Importing Airflow would create it.
            os.environ.setdefault("AIRFLOW_HOME", home)
        yield

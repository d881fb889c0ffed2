"""The command line: ``cat-airflow run``, ``reconcile``, ``validate``, ``exec`` and ``init``."""

import argparse
import os
import signal
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from cat_airflow.cli.arguments import parser
from cat_airflow.suite.document import Problem, ProjectError
from cat_airflow.suite.keys import RECONCILE
from cat_airflow.suite.loader import Project, load
from cat_airflow.suite.pitfalls import check_pitfalls
from cat_airflow.suite.reconcile.definition import define_reconciliation
from cat_airflow.suite.selection import Selection
from cat_airflow.suite.sources import DataSource
from cat_airflow.suite.test_definition import DefinitionError

PASSED, FAILED, INVALID, INTERRUPTED = 0, 1, 2, 130


def main(argv: Sequence[str] | None = None) -> int:
    args = parser().parse_args(argv)
    # Arrow's own allocator keeps huge pages for each thread, which takes more memory and is no faster here.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        commands = {"validate": _validate, "run": _run, "reconcile": _reconcile, "exec": _exec, "init": _init}
        return PASSED if commands[args.command](args) else FAILED
    except ProjectError as error:
        print(error, file=sys.stderr)
        return INVALID
    except KeyboardInterrupt:
        print("Interrupted. The queries were cancelled.", file=sys.stderr)
        return INTERRUPTED


def _validate(args: argparse.Namespace) -> bool:
    projects = _checked_projects(args)
    tests = [each for project in projects for test in project.tests for each in test.tests]
    print(f"No mistakes. Files: {len(projects)}, tests: {len(tests)}.")
    return True


def _run(args: argparse.Namespace) -> bool:
    projects = _checked_projects(args)
    if args.no_outputs:
        projects = [replace(project, outputs=[]) for project in projects]
    selection = Selection.of(args.include_tags, args.exclude_tags, args.filter)
    selection.require_some(projects)
    with _quiet_airflow():
        from cat_airflow.cli.local_run import LocalRun

        return LocalRun(selection, dict(args.var)).run_and_print(projects, args.output)


def _reconcile(args: argparse.Namespace) -> bool:
    given = {name: value for name, value in vars(args).items() if value is not None and RECONCILE.name_of(name)}
    own = {name: ",".join(value) if isinstance(value, list) else value for name, value in given.items()}
    project = Project(Path("reconcile").absolute(), threads=args.threads)
    try:
        name = f"{args.first_conn_id} to {args.second_conn_id}"
        project.tests.append(define_reconciliation({"name": name, **own}, {}, project.path))
    except DefinitionError as error:
        raise ProjectError([Problem(Path("reconcile"), 0, str(error))]) from None
    with _quiet_airflow():
        from cat_airflow.cli.local_run import LocalRun

        return LocalRun(Selection(), {}).run_and_print([project], args.output)


def _exec(args: argparse.Namespace) -> bool:
    """Without a path, the source is looked for in the projects of this folder, and then among Airflow's connections."""
    connections = dict(args.connection)
    projects = _load(args.paths or sorted(Path().glob("*.cat.y*ml")), connections, needs_tests=False)
    replaced = {name.casefold(): DataSource(name=name, connection_id=each) for name, each in connections.items()}
    defining = [project for project in projects if args.data_source.casefold() in project.sources]
    project = (defining or projects or [Project(Path("exec"), replaced)])[0]
    with _quiet_airflow():
        from cat_airflow.cli.exec_query import print_rows
        from cat_airflow.cli.local_run import renderer
        from cat_airflow.suite.runtime import RunningProject

        return print_rows(RunningProject(project, renderer(dict(args.var))), args.data_source, args.query, args.limit)


def _init(args: argparse.Namespace) -> bool:
    with _quiet_airflow():
        from cat_airflow.cli.init_suite import print_suite

        return print_suite(args.conn_id, args.tables, args.schema, profile=args.profile)


def _checked_projects(args: argparse.Namespace) -> list[Project]:
    projects = _load(args.paths, dict(args.connection))
    for warning in check_pitfalls(projects, dict(args.connection)):
        print(f"Warning: {warning}", file=sys.stderr)
    return projects


def _load(paths: Sequence[Path], connections: dict[str, str], *, needs_tests: bool = True) -> list[Project]:
    projects, problems = [], []
    for path in paths:
        try:
            projects += load(path, connections, check_jinja=True, needs_tests=needs_tests)
        except ProjectError as error:
            problems += error.problems
    if problems:
        raise ProjectError(problems)
    return projects


@contextmanager
def _quiet_airflow() -> Iterator[None]:
    """Within it, importing Airflow prints nothing and leaves nothing behind."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    os.environ.setdefault("AIRFLOW__LOGGING__LOGGING_LEVEL", "ERROR")
    with tempfile.TemporaryDirectory(prefix="cat-airflow-") as home:
        if not Path("~/airflow").expanduser().exists():  # Importing Airflow would create it.
            os.environ.setdefault("AIRFLOW_HOME", home)
        yield

"""The command line: ``cat-airflow run`` and ``cat-airflow validate``."""

import argparse
import os
import signal
import sys
import tempfile
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import jinja2

from cat_airflow.spec.options import has_jinja
from cat_airflow.suite.definitions import FORMATS, Output, output_format
from cat_airflow.suite.document import Problem, ProjectError
from cat_airflow.suite.loader import Project, load
from cat_airflow.suite.pitfalls import check_pitfalls
from cat_airflow.suite.selection import Selection

PASSED, FAILED, INVALID, INTERRUPTED = 0, 1, 2, 130


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    return name, value


def _output(path: str) -> Output:
    if not (format_ := output_format(path)):
        raise argparse.ArgumentTypeError(f"{path!r} must end in one of {', '.join(FORMATS)}")
    return Output(path if "://" in path else os.path.abspath(path), format_)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="cat-airflow", description="Run and check YAML suites of data tests.")
    parser.add_argument("--version", action="version", version=version("cat-airflow"))
    commands = parser.add_subparsers(dest="command", required=True)
    run = commands.add_parser(
        "run",
        help="run suites, with no scheduler and no Airflow database",
        epilog="Exit status: 0 passed, 1 a test failed or erred, 2 the project is invalid.",
    )
    validate = commands.add_parser("validate", help="check suites without connecting")
    for command in (run, validate):
        command.add_argument("paths", metavar="PATH", nargs="+", type=Path, help="a *.cat.yaml file, or a folder")
        command.add_argument(
            "--connection",
            metavar="NAME=CONN_ID",
            type=_assignment,
            action="append",
            default=[],
            help="use this Airflow connection for a data source",
        )
    run.add_argument("-f", "--filter", metavar="PATTERN", help="only tests whose full name holds this; * is any text")
    run.add_argument("-i", "--include-tags", metavar="TAGS", action="append", help="only tests with one of these tags")
    run.add_argument("-e", "--exclude-tags", metavar="TAGS", action="append", help="no test with one of these tags")
    run.add_argument("--var", metavar="NAME=VALUE", type=_assignment, action="append", default=[], help="for Jinja")
    run.add_argument(
        "--output", metavar="FILE", type=_output, action="append", default=[], help=f"write {', '.join(FORMATS)}"
    )
    return parser


def _load(paths: Sequence[Path], connections: dict[str, str]) -> list[Project]:
    projects, problems = [], []
    for path in paths:
        try:
            projects += load(path, connections)
        except ProjectError as error:
            problems += error.problems
    # In a DAG, Airflow's own environment checks templates, with whatever syntax the DAG has chosen.
    environment = jinja2.Environment(extensions=["jinja2.ext.do"])
    for test in (test for project in projects for test in project.tests):
        for template in (value for value in test.options.values() if isinstance(value, str) and has_jinja(value)):
            try:
                environment.parse(template)
            except jinja2.TemplateSyntaxError as error:
                problems.append(Problem(test.path, test.line, f"test {test.profile.name!r}: Jinja: {error.message}"))
    if problems:
        raise ProjectError(problems)
    return projects


def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        projects = _load(args.paths, dict(args.connection))
        for warning in check_pitfalls(projects, dict(args.connection)):
            print(f"Warning: {warning}", file=sys.stderr)
        if args.command == "validate":
            tests = sum(len(project.tests) for project in projects)
            print(f"No mistakes. Files: {len(projects)}, tests: {tests}.")
            return PASSED
        return _run(args, projects)
    except ProjectError as error:
        print(error, file=sys.stderr)
        return INVALID
    except KeyboardInterrupt:
        print("Interrupted. The queries were cancelled.", file=sys.stderr)
        return INTERRUPTED


def _run(args: argparse.Namespace, projects: list[Project]) -> int:
    selection = Selection.of(args.include_tags, args.exclude_tags, args.filter)
    selection.require_some(projects)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    os.environ.setdefault("AIRFLOW__LOGGING__LOGGING_LEVEL", "ERROR")
    with tempfile.TemporaryDirectory(prefix="cat-airflow-") as home:
        if not Path("~/airflow").expanduser().exists():  # Importing Airflow would create it.
            os.environ.setdefault("AIRFLOW_HOME", home)
        from cat_airflow.cli.local_run import LocalRun

        return PASSED if LocalRun(selection, dict(args.var)).run(projects, args.output) else FAILED

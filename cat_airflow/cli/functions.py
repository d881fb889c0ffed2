"""``run_test`` and ``run_suite``: tests from Python, with no DAG."""

import logging
import re
from collections.abc import Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from cat_airflow.cli.templates import open_at_the_desk
from cat_airflow.loaders.compile import build_query_test
from cat_airflow.loaders.entries.test import read_test
from cat_airflow.loaders.layers import Layer
from cat_airflow.loaders.loader import Settings
from cat_airflow.loaders.properties import Properties, Surroundings
from cat_airflow.loaders.selection import Selection, Tags
from cat_airflow.publish.outputs import load_for_run
from cat_airflow.publish.suite_run import SuiteRun
from cat_airflow.run.steps import run_and_judge
from cat_airflow.run.units import Unit
from cat_airflow.runtime.session import Session
from cat_airflow.spec.all_options import TEST_ARGUMENTS, WITH_JINJA, names_on
from cat_airflow.spec.options import Block, InvalidOptionsError, Mistake
from cat_airflow.spec.query_test import QueryTest
from cat_airflow.spec.result import Result
from cat_airflow.spec.spelling import did_you_mean

#: A variable or a tag. An array such as '{{1,2}}' or '{{a,b}}' is neither.
_JINJA = re.compile(r"\{\{-?\s*[A-Za-z_]\w*\s*([.|(\[+~]|-?\}\}|-\s|if\s)|\{%-?\s*(if|for|set|raw|include)\b")


def run_test(**options: Any) -> Result:
    """Run one test with no DAG. Options that make no sense raise ``ValueError``; any other trouble is an Error."""
    session = Session()
    (result,) = run_and_judge(Unit(query_test(options, session)), session)
    return result


def query_test(options: Mapping[str, Any], session: Session | None = None) -> QueryTest:
    """Compile options that nothing will render, or raise ``ValueError``."""
    mistakes = []
    for name, value in options.items():
        if name not in (*TEST_ARGUMENTS, *names_on(Block.RUN_TEST)):
            mistakes.append(Mistake(name, f"there is no such option.{did_you_mean(name, TEST_ARGUMENTS)}"))
        elif name in WITH_JINJA and _JINJA.search(str(value)):
            mistakes.append(Mistake(name, "holds Jinja, which run_test does not render. Fill it in first."))
    if mistakes:
        raise InvalidOptionsError(mistakes)
    return build_query_test(read_test(Properties([Layer(options)])), Surroundings(session or Session()))


def run_suite(
    path: str | PathLike[str],
    *,
    include_tags: Tags = None,
    exclude_tags: Tags = None,
    name_pattern: str | None = None,
    connections: Mapping[str, str] | None = None,
    variables: Mapping[str, Any] | None = None,
) -> list[Result]:
    """Run a ``*.cat.yaml`` file or a folder of them with no DAG, and write none of its outputs.

    ``variables`` are for Jinja, such as ``{"tested_day": "2025-03-14"}``. A suite that is not valid, or a filter that
    selects nothing, raises ``ValueError``. Any other trouble is an Error among the results.
    """
    log, selection = logging.getLogger("cat_airflow"), Selection.of(include_tags, exclude_tags, name_pattern)
    settings = Settings(connections or {}, checks_jinja=True)
    sinks = load_for_run([Path(path).absolute()], settings, selection, log.warning)
    return SuiteRun(sinks, selection, partial(open_at_the_desk, variables=variables or {}, log=log)).run()

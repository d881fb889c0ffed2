"""A file or a folder becomes suites, or one error that lists every mistake."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from pathlib import Path

from cat_airflow.loaders.draft import Draft
from cat_airflow.loaders.entries.test import idle_options_of
from cat_airflow.loaders.formats.suite_file import SuiteFileLoader
from cat_airflow.loaders.loader import LOADERS, Loader, Settings
from cat_airflow.loaders.selection import Selection
from cat_airflow.loaders.suite import Suite
from cat_airflow.loaders.text.document import Problem, SuiteError
from cat_airflow.loaders.text.placeholders import names_in
from cat_airflow.spec.query_test import OWN_FILES
from cat_airflow.spec.spelling import did_you_mean, matches

#: Jinja that gives each task another text.
_BY_TASK = re.compile(r"\{\{.*\b(task|ti|task_instance|task_instance_key_str|params)\b.*\}\}")
_PASSED_OVER = "It is not run, since its folder has suites of another kind. Name the file itself, or convert it."


def load(paths: Iterable[Path], settings: Settings, problems: list[Problem] | None = None) -> list[Suite]:
    """Load files and folders. Mistakes are added to ``problems`` or, without that list, raise ``SuiteError``."""
    found: list[Problem] = [] if problems is None else problems
    suites = []
    for path in paths:
        files, passed_over = _files_in(path) if path.is_dir() else ([path], [])
        if not files:
            found.append(
                Problem(path, 0, "The folder holds no *.cat.yaml or *.odcs.yaml file, and none of Soda or GX.")
            )
        for file in files:
            loader = _loader_for(file)(file, settings)
            loader.companions = files
            if file == files[0]:
                loader.suite.warnings += [Problem(other, 0, _PASSED_OVER) for other in passed_over]
            try:
                loader.read()
                suites.append(loader.suite)
            except SuiteError as error:
                found += error.problems
            found += loader.problems
    if found and problems is None:
        raise SuiteError(found)
    return suites


def _files_in(folder: Path) -> tuple[list[Path], list[Path]]:
    """Return the files to load, and those of other tools that are passed over, as they may have been converted."""
    patterns = [pattern for loader in LOADERS if loader.is_searched_for for pattern in loader.patterns]
    named, recognised = [], []
    for file in sorted(folder.rglob("*")):
        if matches(file.name, patterns):
            named.append(file)
        elif any(loader.recognises(file) for loader in LOADERS):
            recognised.append(file)
    if any(not _loader_for(file).content for file in named):
        return named, recognised
    return sorted(named + recognised), []


def _loader_for(file: Path) -> type[Loader]:
    """A file that was named, and that no loader knows by its name or its content, is a suite file."""
    for loader in LOADERS:
        if matches(file.name, loader.patterns):
            return loader
    return next((loader for loader in LOADERS if loader.recognises(file)), SuiteFileLoader)


def problems_of_a_run(suites: Sequence[Suite], settings: Settings, selection: Selection) -> Iterator[Problem]:
    """Yield what is valid in each file, but would quietly test less than was meant, or lose a result."""
    for suite in suites:
        if not suite.drafts:
            yield Problem(suite.path, 0, f"The file defines no test. {_loader_for(suite.path).how_to_add_tests}")
    drafts = [draft for suite in suites for draft in suite.drafts]
    if drafts and not any(draft.narrowed(selection) for draft in drafts):
        labels = [part.profile.labels for draft in drafts for part in draft.parts]
        yield Problem(suites[0].path, 0, selection.nothing_selected(labels))

    used = {name.casefold() for draft in drafts for name in draft.data_sources}
    used |= {query.data_source.casefold() for suite in suites for query in suite.queries.values()}
    given = {name.casefold() for name in settings.connections}
    for name in sorted(given - used):
        if advice := did_you_mean(name, used - given):
            yield Problem(suites[0].path, 0, f"No test uses a data source {name!r}.{advice}")
    for draft, text in shared_paths([draft for draft in drafts if not draft.is_listed], by_task=True):
        yield Problem(draft.properties.suite_file or suites[0].path, draft.line, text)


def warnings_of(suite: Suite) -> Iterator[Problem]:
    yield from suite.warnings
    for draft in suite.drafts:
        for text in idle_options_of(draft):
            yield Problem(suite.path, draft.line, f"test {draft.profile.name!r}: {text}")


def shared_paths(drafts: Iterable[Draft], *, by_task: bool = False) -> Iterator[tuple[Draft, str]]:
    """Yield each test whose own file is another's too. ``by_task``: Jinja may tell their tasks apart."""
    writers: dict[tuple[str, bool], Draft] = {}
    for whole in drafts:
        if whole.unread:  # Another tool's file names no such path.
            continue
        for draft, option in [(whole, "rejects_path"), *product(whole.parts, OWN_FILES)]:
            properties = draft.properties
            typed = properties.values.get(option)
            if not isinstance(typed, str) or (by_task and differs_by_task(typed)):
                continue
            path = properties.placeholders.fill_columns(typed)
            if properties.suite_file and not ("://" in path or names_in(path)):
                path = str((properties.suite_file.parent / path).resolve())
            # A reconciliation adds each table's name to it.
            other = writers.setdefault((path, draft.has_open_labels), draft)
            if other is not draft:
                yield (
                    whole,
                    f"{draft.title!r} and {other.title!r} would both write {typed}. Give each a path of its own.",
                )


def differs_by_task(path: str) -> bool:
    return bool(_BY_TASK.search(path))

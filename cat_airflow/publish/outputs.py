"""The outputs of suites: loading suites together with their sinks, and writing a report to those."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cat_airflow.loaders.loader import Settings
from cat_airflow.loaders.loading import load, problems_of_a_run, warnings_of
from cat_airflow.loaders.selection import Selection
from cat_airflow.loaders.suite import Suite
from cat_airflow.loaders.text.document import Problem, SuiteError, as_text
from cat_airflow.loaders.text.templates import template_mistakes
from cat_airflow.publish.sink import SINKS, PublishError, Sink, UncertainWriteError, UnsupportedOutputError
from cat_airflow.publish.sinks.file import FileSink

if TYPE_CHECKING:
    from cat_airflow.loaders.open_suite import OpenSuite
    from cat_airflow.publish.report import Report


def load_for_run(
    paths: Iterable[Path], settings: Settings, selection: Selection, warn: Callable[[Problem], None]
) -> dict[Suite, list[Sink]]:
    """Load suites with their sinks, or raise ``SuiteError`` with every mistake. Whatever runs suites starts here."""
    problems: list[Problem] = []
    sinks = {}
    for suite in load(paths, settings, problems):
        sinks[suite] = _sinks_of(suite, problems, checks_jinja=settings.checks_jinja)
    problems += _shared_places(sinks)
    if problems or (problems := list(problems_of_a_run(list(sinks), settings, selection))):
        raise SuiteError(problems)
    for suite in sinks:
        for warning in warnings_of(suite):
            warn(warning)
    return sinks


def _sinks_of(suite: Suite, problems: list[Problem], *, checks_jinja: bool) -> list[Sink]:
    sinks = []
    for entry in suite.outputs:
        for block in _blocks(entry):
            try:
                sinks.append(_sink(block, suite))
                for text in template_mistakes(sinks[-1].templates) if checks_jinja else ():
                    raise ValueError(text)
            except UnsupportedOutputError as error:
                suite.warnings.append(Problem(suite.path, entry.line, str(error)))
            except ValueError as error:
                problems.append(Problem(suite.path, entry.line, f"Output: {error}"))
    return list(dict.fromkeys(sinks))


def _blocks(entry: Any) -> Iterator[Mapping[str, Any]]:
    """An entry is a mapping, or text that lists formats and files."""
    if isinstance(entry, dict):
        yield as_text(entry)
        return
    for name in map(str.strip, str(entry).replace(";", ",").split(",")):
        if name:
            yield {"file" if "." in name else "format": name}


def _sink(block: Mapping[str, Any], suite: Suite) -> Sink:
    kinds = [kind for kind in SINKS if next(iter(kind.keys.spellings)) in map(kind.keys.name_of, block)]
    kind = kinds[0] if kinds else FileSink
    values, _, wrong = kind.keys.read(block)
    if wrong and kinds:
        raise ValueError(" ".join(text for _, text in wrong))
    if wrong:
        raise UnsupportedOutputError(f"The output {str(wrong[0][0])!r} is not supported, and is not written.")
    return kind.read(values, suite)


def _shared_places(sinks: Mapping[Suite, Sequence[Sink]]) -> Iterator[Problem]:
    """The file that was written last would speak for all, and might say that they passed."""
    writers: dict[str, tuple[Suite, Sink]] = {}
    for suite, own in sinks.items():
        for sink in own:
            if place := sink.place(suite):
                other = writers.setdefault(place, (suite, sink))
                if other != (suite, sink):
                    text = f"Output: {other[0].path.name} also writes {sink}. Give each a path of its own."
                    yield Problem(suite.path, 0, text)


def publish(deliveries: Iterable[tuple[Sink, "Report", "OpenSuite"]]) -> None:
    """Write each report to its sink. One that fails stops no other, and then they raise one ``PublishError``."""
    from cat_airflow.runtime.session import StoppedError, error_text

    troubles, is_uncertain = [], False
    for sink, report, suite in deliveries:
        try:
            suite.session.log.info("Wrote %s", sink.publish(report, suite))
        except (Exception, StoppedError) as error:
            troubles.append(f"{sink} was not written: {error_text(error)}")
            is_uncertain |= isinstance(error, UncertainWriteError)
    if troubles:
        raise (UncertainWriteError if is_uncertain else PublishError)("\n".join(troubles))

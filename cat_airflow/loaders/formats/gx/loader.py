"""The loader of suites of Great Expectations."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from cat_airflow.loaders.formats.gx.arguments import Arguments, Template
from cat_airflow.loaders.formats.gx.rows import check_of_rows
from cat_airflow.loaders.formats.gx.tables import Parts, checks_of_the_whole
from cat_airflow.loaders.formats.other_tools import (
    DEFAULTS,
    UntranslatableError,
    jinja_text,
    not_run,
    refuse_other_keys,
    require_valid,
    variable,
)
from cat_airflow.loaders.formats.translation import Entry, TranslatingLoader, as_data, filled, table_name
from cat_airflow.loaders.text.document import MOST_BYTES, Problem, SuiteError
from cat_airflow.loaders.text.placeholders import each_text

_KEYS = (
    "type",
    "expectation_type",
    "kwargs",
    "severity",
    "description",
    "notes",
    "meta",
    "id",
    "ge_cloud_id",
    "rendered_content",
    "expectation_context",
    "success_on_last_run",
)
_MILD = ("warning", "info")


class GxLoader(TranslatingLoader):
    """Reads a suite of expectations. docs/other-tools.md says what becomes of each."""

    patterns = ("*.gx.json",)
    content = re.compile(r'"expectations"\s*:\s*\[')
    suffixes = (".json",)
    how_to_add_tests = "Add expectations to the suite, and save it again."

    def read(self) -> None:
        suite = self._document()
        name = str(suite.get("name") or suite.get("expectation_suite_name") or self.file.name.partition(".")[0])
        self._parameters = suite.get("suite_parameters") or suite.get("evaluation_parameters") or {}
        if not isinstance(self._parameters, dict):
            raise SuiteError([Problem(self.file, 0, "The parameters of a suite must be a mapping.")])
        self._names = Counter[str]()
        self.begin({"Data source": "gx", **DEFAULTS})
        table = variable("table", jinja_text(table_name(name.split("."))))
        if checks := [check for each in suite["expectations"] for check in self._checks(name, each)]:
            entry = {"Name": name, "Table": f"{{{{ {table} }}}}", "Checks": checks}
            self.add_table(entry, at_once=self.settings.checks_jinja)

    def _document(self) -> dict[str, Any]:
        line = 0
        try:
            if self.file.stat().st_size > MOST_BYTES:
                raise SuiteError(
                    [Problem(self.file, 0, f"The file is larger than the limit of {MOST_BYTES >> 20} MB.")]
                )
            suite = json.loads(self.file.read_bytes())
            if isinstance(suite, dict) and isinstance(suite.get("expectations"), list):
                return suite
            text = "A suite of Great Expectations is a mapping, with a list under 'expectations'."
        except OSError as error:
            text = f"Cannot be read: {error.strerror}."
        except json.JSONDecodeError as error:
            line, text = error.lineno, f"Not valid JSON: {error.msg}."
        except (ValueError, RecursionError):
            text = "The text cannot be read. Save the file as UTF-8, with no very deep nesting or very long number."
        raise SuiteError([Problem(self.file, line, text)])

    def _checks(self, table: str, expectation: Any) -> Iterator[Entry]:
        expectation = expectation if isinstance(expectation, dict) else {}
        kind, given = (
            str(expectation.get("type") or expectation.get("expectation_type") or ""),
            expectation.get("kwargs"),
        )
        given = dict(given) if isinstance(given, dict) else {}
        severity = str(given.pop("severity", None) or expectation.get("severity") or "critical").lower()
        labels = filled(
            {"Description": expectation.get("description"), "Severity": "warn" if severity in _MILD else None}
        )
        try:
            refuse_other_keys(expectation, _KEYS)
            if severity not in (*_MILD, "critical"):
                raise UntranslatableError(f"There is no severity {severity!r}.")
            parts = self._translated(kind.removeprefix("expect_"), given)
        except UntranslatableError as error:
            parts = {"": not_run(str(error), could_fail=severity not in _MILD)}
        name = f"{table}: {kind or 'an expectation'}{_columns(given)}"
        self._names[name] += 1
        name += f" ({self._names[name]})" if self._names[name] > 1 else ""
        for part, check in parts.items():
            yield {"Name": f"{name} ({part})" if len(parts) > 1 else name, **labels, **check}

    def _translated(self, kind: str, given: Mapping[str, Any]) -> Parts:
        arguments = Arguments(given, self._parameters)
        check = check_of_rows(kind, arguments)
        parts = {"": check} if check else checks_of_the_whole(kind, arguments)
        arguments.refuse_the_rest()
        parts = dict(each_text(parts, lambda text: str(text) if isinstance(text, Template) else as_data(text)))
        for each in parts.values():
            require_valid(each)
            each |= {"Maximum errors logged": 0} if _withholds_values(given.get("result_format")) else {}
        return parts


def _columns(given: Mapping[str, Any]) -> str:
    names = [given.get(key) for key in ("column", "column_A", "column_B")]
    listed = ", ".join(name for name in names if isinstance(name, str))
    return f"({listed})" if listed else ""


def _withholds_values(result_format: Any) -> bool:
    settings = result_format if isinstance(result_format, dict) else {"result_format": result_format}
    is_bare = settings.get("result_format") == "BOOLEAN_ONLY" or settings.get("partial_unexpected_count") == 0
    return is_bare or bool(settings.get("exclude_unexpected_values"))

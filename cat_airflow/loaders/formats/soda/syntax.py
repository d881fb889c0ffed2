"""The words of SodaCL: names, thresholds and variables."""

import os
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from cat_airflow.loaders.formats.other_tools import UntranslatableError, as_number, variable
from cat_airflow.loaders.formats.translation import as_data, table_name
from cat_airflow.loaders.text.placeholders import each_text

_PART = r'"[^"]+"|`[^`]+`|\[[^\]]+]|(?:\$\{[^}]*}|[^\s"`\[\](),.<>=!])+'
#: The name of a column or a table, with its quotes.
NAME = rf"(?:{_PART})(?:\.(?:{_PART}))*"
_VARIABLE = re.compile(r"\$\{\s*([A-Za-z_]\w*)\s*(\|number)?}", re.ASCII)
_VALUE = r"(\$\{\s*\w+\s*}|[-+]?(?:\d+\.?\d*|\.\d+)|(?:\d+[dhm])+) ?%?"
_COMPARISON = re.compile(rf"(<=|>=|!=|<>|[<>=]) *{_VALUE}")
_BETWEEN = re.compile(rf"(not +)?between +([(\[]?) *{_VALUE} +and +{_VALUE} *([)\]]?)")
_OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "=": "!=", "!=": "="}
_MINUTES = {"d": 1440, "h": 60, "m": 1}
_NOW = "macros.datetime.now(macros.dateutil.tz.UTC).isoformat()"


def column_name(written: str) -> str:
    if not re.fullmatch(_PART, written):
        raise UntranslatableError(f"{written} is not the name of one column.")
    return written[1:-1] if written[0] in '"`[' else written


def dataset_name(written: str) -> str:
    """Return a dataset's name as a suite has it. A variable in it may stand for several parts."""
    parts = re.findall(_PART, written)
    return ".".join(part if "${" in part else table_name([column_name(part)]) for part in parts)


def names_in(listed: str) -> list[str]:
    """Split what stands between the brackets of a metric."""
    if not re.fullmatch(rf" *{NAME}( *, *{NAME})* *", listed):
        raise UntranslatableError(f"({listed}) is not a list of columns.")
    return re.findall(NAME, listed)


class Threshold(NamedTuple):
    """The numbers for which some comparisons all hold, or else for which one of them does."""

    #: Each is a sign, and a value as it was written.
    terms: tuple[tuple[str, str], ...]
    needs_all: bool = True

    @classmethod
    def read(cls, text: str) -> "Threshold":
        if found := _COMPARISON.fullmatch(text.strip()):
            return cls(((found[1].replace("<>", "!="), found[2]),))
        if not (found := _BETWEEN.fullmatch(text.strip())):
            raise UntranslatableError(f"{text!r} is not a threshold.")
        is_negated, opening, low, high, closing = found.groups()
        inside = cls(((">" if opening == "(" else ">=", low), ("<" if closing == ")" else "<=", high)))
        if all(value[-1].isdigit() for value in (low, high)) and float(low) > float(high):
            raise UntranslatableError("Its range starts above its end.")
        return inside.opposite if is_negated else inside

    @property
    def opposite(self) -> "Threshold":
        return Threshold(tuple((_OPPOSITES[sign], value) for sign, value in self.terms), not self.needs_all)

    def condition(self, unit: str = "", *, of: str = "") -> str:
        """Write it as the ``Is`` of a check or, with ``of``, as SQL about that expression."""
        terms = []
        for sign, value in self.terms:
            if value[-1] in _MINUTES:
                raise UntranslatableError(f"{value} is an age, and the metric is a number.")
            number = f"{value[:-1]}|number}}" if "$" in value else repr(float(value)).removesuffix(".0")
            terms.append(f"{of} {sign} {number}{unit}".strip())
        return (" and " if self.needs_all else " or ").join(terms)

    @property
    def age(self) -> str:
        """The most that it allows, as a suite writes an age."""
        (sign, value), *others = self.terms
        if others or sign not in ("<", "<=") or not ("$" in value or value[-1] in _MINUTES):
            raise UntranslatableError("Freshness takes the oldest age that passes, such as < 1d.")
        spans = re.findall(r"(\d+)([dhm])", value)
        return value if "$" in value or len(spans) == 1 else f"{sum(int(n) * _MINUTES[unit] for n, unit in spans)}m"


class Limits(NamedTuple):
    """The values with which a check does not fail, and those with which it does not warn. One may be missing."""

    fail_unless: Threshold | None
    warn_unless: Threshold | None

    @classmethod
    def read(cls, inline: str, settings: Mapping[str, Any]) -> "Limits":
        """Soda passes over ``warn`` and ``fail`` if the check's own line has a threshold."""
        if inline:
            return cls(Threshold.read(inline), None)
        found = []
        for key in ("fail", "warn"):
            written = settings.get(key)
            if key in settings and not (isinstance(written, str) and written.startswith("when ")):
                raise UntranslatableError(f"{key} must be a threshold, such as when > 0.")
            found.append(Threshold.read(written.removeprefix("when ")).opposite if written else None)
        return cls(*found)

    @property
    def first(self) -> Threshold:
        if not (threshold := self.fail_unless or self.warn_unless):
            raise UntranslatableError("It has no threshold.")
        return threshold

    @property
    def severity(self) -> dict[str, str]:
        return {} if self.fail_unless else {"Severity": "warn"}

    @property
    def allows_none(self) -> bool:
        """Whether a count passes if it is 0, and otherwise has one outcome."""
        return not all(self) and self.first.condition() in ("= 0", "<= 0", "< 1")

    def settings(self, unit: str = "") -> dict[str, str]:
        if self.fail_unless and self.warn_unless:
            return {"Is": self.fail_unless.condition(unit), "Warn unless": self.warn_unless.condition(unit)}
        return {"Is": self.first.condition(unit)}


class Variables:
    """Fills in ``${name}`` in Soda's order: from the environment, from the file, and last from the run."""

    def __init__(self, of_the_file: Mapping[str, str]) -> None:
        self._known: dict[str, str] = {}
        for name, value in of_the_file.items():
            self._known[name] = _VARIABLE.sub(self._known_value, value)

    def with_value(self, name: str, value: str) -> "Variables":
        return Variables(self._known | {name: value})

    def known(self, value: Any) -> Any:
        """Fill in the variables whose values are known before the run."""
        return each_text(value, lambda text: _VARIABLE.sub(self._known_value, text))

    def _known_value(self, found: re.Match[str]) -> str:
        from cat_airflow.engines.airflow_api import register_secret

        if found[1] in os.environ:
            register_secret(os.environ[found[1]], found[1])
        return os.environ.get(found[1], self._known.get(found[1], found[0]))


def as_templates(value: Any) -> Any:
    """Make Jinja of the variables that are left to the run, and keep all other text from being taken for it."""
    return each_text(value, _as_template)


def _as_template(text: str) -> str:
    pieces = _VARIABLE.split(text)
    plain = pieces[::3]
    if any("${" in piece or (pieces[1:] and re.search(r"\{[%#]", piece)) for piece in plain):
        raise UntranslatableError("Of Jinja, only a variable such as ${name} is taken.")
    template: str = as_data(plain[0])
    for name, is_number, following in zip(pieces[1::3], pieces[2::3], plain[1:], strict=True):
        expression = variable(name, _NOW if name == "NOW" else "")
        template = re.sub(r"\{\Z", "{{ '{' }}", template)
        template += (as_number(expression) if is_number else f"{{{{ {expression} }}}}") + as_data(following)
    return template

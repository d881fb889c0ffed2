"""Which values Soda calls missing, valid and invalid, as rules."""

from collections.abc import Mapping
from typing import Any

from cat_airflow.loaders.formats.other_tools import UntranslatableError, all_of, any_of, is_null, opposite
from cat_airflow.loaders.formats.soda.value_formats import FORMATS, NUMERIC_FORMATS
from cat_airflow.loaders.formats.translation import Entry

_LENGTHS = {"valid length": "=", "valid min length": ">=", "valid max length": "<="}
_ENDS = {"valid min": "At least", "valid max": "At most"}
KEYS = (
    *(f"{kind} {means}" for kind in ("missing", "valid", "invalid") for means in ("values", "format", "regex")),
    *_LENGTHS,
    *_ENDS,
    "include null",
)


class Validity:
    """The settings of one column: a check's own, over those of the dataset's configurations."""

    def __init__(self, column: str, own: Mapping[str, Any], configured: Mapping[str, Any]) -> None:
        self._column = column
        # Soda takes no definition of what is invalid from the configurations.
        self._settings = {key: value for key, value in configured.items() if not key.startswith("invalid")}
        for key in own.keys() & KEYS:
            is_list = isinstance(own[key], list) and isinstance(self._settings.get(key), list)
            self._settings[key] = own[key] + self._settings[key] if is_list else own[key]
        for key, value in self._settings.items():
            if not isinstance(value, list if key.endswith("values") else str):
                raise UntranslatableError(f"{key} must be {'a list' if key.endswith('values') else 'one value'}.")
        self.is_configured = bool(configured or self._settings)

    @property
    def missing(self) -> Entry | None:
        return any_of(is_null(self._column), *self._matches("missing"))

    @property
    def invalid(self) -> Entry | None:
        """True for a value that is invalid. It is ``None`` if no setting says which are."""
        broken = any_of(opposite(self._allowed), *self._matches("invalid"))
        return broken and self._with_null(all_of(self._present, broken))

    @property
    def valid(self) -> Entry | None:
        allowed = self._allowed or opposite(any_of(*self._matches("invalid")))
        return self._with_null(all_of(opposite(self.missing), allowed)) if allowed else opposite(self.missing)

    @property
    def _present(self) -> Entry | None:
        """False for a value that is missing. NULL needs no rule, since no other is true of it."""
        return opposite(any_of(*self._matches("missing")))

    def refuse_numbers_in_text(self) -> None:
        if self._settings.get("valid format") in NUMERIC_FORMATS:
            raise UntranslatableError("It reads numbers out of text. Write the cast in a Holds or a Measure check.")

    @property
    def _allowed(self) -> Entry | None:
        settings, rules = self._settings, self._matches("valid")
        if lengths := [f"{sign} {_number(settings, key, int)}" for key, sign in _LENGTHS.items() if key in settings]:
            rules.append({"Column": self._column, "Length": " and ".join(lengths)})
        if ends := {ours: _number(settings, key, float) for key, ours in _ENDS.items() if key in settings}:
            if "valid format" in settings:
                raise UntranslatableError("It reads numbers out of text. Write the cast in a Holds check.")
            rules.append({"Column": self._column, **ends})
        return all_of(*rules)

    def _matches(self, kind: str) -> list[Entry]:
        values, name, regex = (self._settings.get(f"{kind} {means}") for means in ("values", "format", "regex"))
        if name and name not in FORMATS:
            raise UntranslatableError(f"Soda has no format {name!r}.")
        tests = [("In", values), ("Finds", name and FORMATS[name]), ("Finds", regex)]
        return [{"Column": self._column, key: value} for key, value in tests if value]

    def _with_null(self, rule: Entry | None) -> Entry | None:
        written = self._settings.get("include null", "false").lower()
        if written not in ("true", "false"):
            raise UntranslatableError("include null must be true or false.")
        return any_of(rule, is_null(self._column)) if written == "true" else rule


def _number(settings: Mapping[str, str], key: str, kind: type[float]) -> str:
    try:
        return repr(kind(settings[key])).removesuffix(".0")
    except ValueError:
        raise UntranslatableError(f"{key} must be a {'whole ' * (kind is int)}number.") from None

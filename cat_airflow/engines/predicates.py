"""The SQL of table checks, in forms whose answer does not depend on a collation, a time zone or how NaN sorts."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

from cat_airflow.engines.dialect import Dialect, TypeKind
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.regex import with_short_repeats

NUMBERS = (TypeKind.INTEGER, TypeKind.DECIMAL, TypeKind.FLOAT)
INSTANTS = (TypeKind.DATE, TypeKind.TIMESTAMP)


@dataclass(frozen=True)
class Field:
    """A column of a table that is checked."""

    name: str
    sql: str
    kind: TypeKind
    type_name: str

    def of(self, table: str) -> "Field":
        return replace(self, sql=f"{table}.{self.sql}")


class Zoning(NamedTuple):
    """Whether some values of a column of timestamps stand for an instant, or for a time on some local clock."""

    has_zone: bool
    #: True for those values. Empty if they are all of them.
    condition: str = ""


class InexactError(CatTestError):
    def __init__(self, what: str) -> None:
        super().__init__(f"This engine has no known way to {what} exactly. Write the condition with Holds, or a test.")


class Predicates:
    """Each piece of SQL has ``{0}`` for a column. One that is empty is not known for the engine."""

    #: Whether only the catalog tells a column's type, and a query's description does not.
    needs_catalog: ClassVar[bool] = False
    count_if: ClassVar[str] = "count(case when {0} then 1 end)"
    count_distinct: ClassVar[str] = "count(distinct {0})"
    #: The kinds whose distinct values it counts in much less time than it groups them.
    quickly_distinct: ClassVar[Sequence[TypeKind]] = ()
    as_float: ClassVar[str] = "({0} * 1e0)"
    logarithm: ClassVar[str] = "ln({0})"
    rounded: ClassVar[str] = "round({0})"
    #: A float above any that data holds, and below infinity.
    huge: ClassVar[str] = "1e300"
    remainder: ClassVar[str] = "mod({0}, {1})"
    #: The days from the date ``{1}`` to the date ``{0}``, if every value of such a column is a real day.
    days_since: ClassVar[str] = ""
    #: The same for the ``comparable`` forms of timestamps whose days begin in UTC. An unreadable one gives -1.
    days_since_in_utc: ClassVar[str] = ""
    #: How many code points a text has.
    characters: ClassVar[str] = "length({0})"
    #: The first ``{1}`` characters of a text.
    start: ClassVar[str] = "substr({0}, 1, {1})"
    #: Text of any type and collation, in a form that can share a column of a UNION with any other.
    plain_text: ClassVar[str] = "{0}"
    #: JSON as its text, without optional spaces around a single value.
    json_text: ClassVar[str] = ""
    #: Text in a form that is equal only if identical, and the same for a literal, if that needs less.
    exact_text: ClassVar[str] = ""
    exact_literal: ClassVar[str] = ""
    #: What to group text by, if not by ``exact_text``.
    text_group: ClassVar[str] = ""
    #: Whether ``exact_text`` sorts by code point.
    orders_text: ClassVar[bool] = True
    #: The text of a UUID, in lower case and with its hyphens.
    uuid_text: ClassVar[str] = "rtrim(lower(cast({0} as char(36))))"
    #: Whether UUIDs sort as their text does.
    orders_uuids: ClassVar[bool] = False
    #: The types whose values come padded, and such a value without its padding.
    padded_types: ClassVar[str] = r"n?char(acter)?"
    unpadded: ClassVar[str] = "rtrim({0})"
    #: Whether text matches the pattern ``{1}``, and what makes a pattern match all of it, with a dot for any character.
    matches: ClassVar[str] = ""
    whole_pattern: ClassVar[str] = "(?s)^({0})$"
    #: Whether the engine's own regular expression ``{1}`` is found in a column, if ``matches`` does not tell that.
    finds: ClassVar[str] = ""
    #: The SQL of the statistics that a scan computes, by their names in a suite.
    aggregates: ClassVar[Mapping[str, str]] = {
        **{name: name + "({0})" for name in ("min", "max", "sum", "avg")},
        "stddev": "stddev_samp({0})",
        "stddev pop": "stddev_pop({0})",
        "variance": "var_samp({0})",
        "variance pop": "var_pop({0})",
    }
    #: The highest count that a repeat may have. This is RE2's.
    longest_repeat: ClassVar[int] = 1000
    #: For an engine that answers no when a match takes too long: a pattern that matches only where ``{0}`` does not.
    opposite_pattern: ClassVar[str] = ""
    is_nan: ClassVar[str] = ""
    kinds_with_nan: ClassVar[Sequence[TypeKind]] = (TypeKind.FLOAT,)
    #: Whether NOT EXISTS is the sure and quick way to find rows without a partner. Otherwise NOT IN is.
    correlates: ClassVar[bool] = True
    #: What NOT IN compares, given an expression that is never NULL.
    member: ClassVar[str] = "{0}"
    #: Whether NOT EXISTS is slow unless the columns' own = stands beside the exact one, to use an index.
    joins_by_index: ClassVar[bool] = False
    #: Whether a column's bare name means the whole row if the table has the same name.
    table_shadows_column: ClassVar[bool] = False
    #: Whether '' is another way to write NULL.
    empty_text_is_null: ClassVar[bool] = False

    def __init__(self, dialect: Dialect, *, is_exact: bool = True) -> None:
        self.dialect = dialect
        #: If not, values are compared and grouped by the engine's own =, which follows a collation.
        self.is_exact = is_exact

    def text(self, field: Field) -> str:
        """Return a column's text without any padding. That of a UUID is in lower case, with its hyphens."""
        if field.kind is TypeKind.UUID:
            return self.uuid_text.format(field.sql)
        is_padded = re.fullmatch(self.padded_types, self.dialect.bare_type(field.type_name))
        return self.unpadded.format(field.sql) if is_padded else field.sql

    def length(self, field: Field) -> str:
        return self.characters.format(self.text(field))

    def comparable(self, field: Field) -> str:
        """Return SQL for a column in the form that can be compared with a ``literal``, or with another of its kind."""
        if not self.is_exact:
            return field.sql
        if field.kind in (TypeKind.JSON, TypeKind.OTHER):
            raise InexactError(f"compare values of type {field.type_name}")
        if field.kind is not TypeKind.TEXT:
            return field.sql
        if not self.exact_text:
            raise InexactError("compare text")
        return self.exact_text.format(self.text(field))

    def grouping(self, field: Field) -> list[str]:
        """What to group by, so that only equal values fall together. The first suffices; the last is to show."""
        exact = self.comparable(field)
        if field.kind is not TypeKind.TEXT or not self.is_exact:
            return [exact]
        return list(dict.fromkeys([self.text_group.format(field.sql) or exact, self.text(field)]))

    def unreadable(self, field: Field) -> str:
        """True for a value that is not of its column's kind. Empty if there can be none."""
        return ""

    def zonings(self, field: Field) -> list[Zoning]:
        return [Zoning(self.dialect.has_zone(field.type_name))]

    def nan(self, field: Field) -> str:
        return self.is_nan.format(field.sql) if field.kind in self.kinds_with_nan else ""

    def literal(self, value: Any, field: Field) -> str:
        """Return the dialect's literal of a value, in the form that meets the ``comparable`` form of a column."""
        if field.kind is TypeKind.TEXT and isinstance(value, str | bytes):
            return self.as_exact_text(self.dialect.literal(value))
        return self.dialect.literal(value, field.type_name)

    def as_exact_text(self, literal: str) -> str:
        """Bring the literal of a text to the form that equals a column's ``exact_text`` only if both are identical."""
        return (self.exact_literal or self.exact_text).format(literal)

    def match(self, field: Field, pattern: str) -> str:
        """Return a condition that a column's whole text matches a pattern, which ``spec.regex`` has written."""
        if not self.matches:
            raise InexactError("match a pattern")
        whole = self.whole_pattern.format(with_short_repeats(pattern, self.longest_repeat))
        return self.matches.format(self.text(field), self.dialect.literal(whole))

    def search(self, field: Field, pattern: str) -> str:
        """Return a condition that a regular expression, in the engine's own syntax, is found in a column."""
        if not (self.finds or self.matches):
            raise InexactError("match a pattern")
        return (self.finds or self.matches).format(field.sql, self.dialect.literal(pattern))

    def gives_up(self, field: Field, pattern: str) -> str:
        """True for a value of which the engine cannot tell whether it matches. Empty if it would raise instead."""
        if not self.opposite_pattern:
            return ""
        opposite = self.matches.format(self.text(field), self.dialect.literal(self.opposite_pattern.format(pattern)))
        return f"not ({self.match(field, pattern)}) and not ({opposite})"

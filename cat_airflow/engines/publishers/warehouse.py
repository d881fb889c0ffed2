"""What publishing on the warehouses has in common."""

import re

from cat_airflow.engines.dialect import TypeKind
from cat_airflow.engines.predicates import INSTANTS, NUMBERS, Field
from cat_airflow.engines.publishers.base import Publisher

_LITERAL = re.compile(r"('(?:[^'\\]|'')*'|-?[\d.]+|true|false|null)(::[\w ]+(\([\d, ]+\))?)?", re.IGNORECASE)
_WITHOUT_ZEROS = "case when {0} like '%.%' then rtrim(rtrim({0}, '0'), '.') else {0} end"


class WarehousePublisher(Publisher):
    """A type's name does not tell its size here. So a value is converted by being inserted, and always compared."""

    enforces_keys = advances_sequences = False
    takes_only_selects = True
    converted = "{0}"
    #: A value ``{0}`` as text that is not cut.
    as_text = "cast({0} as varchar)"

    def is_constant(self, default: str) -> bool:
        """A bare word may be the clock, the user or another column."""
        return bool(_LITERAL.fullmatch(default))

    def may_change(self, staged: Field, column: Field) -> bool:
        return True

    def keeps(self, stored: Field, given: Field) -> str:
        kinds, are_equal = {stored.kind, given.kind}, f"{stored.sql} = {given.sql}"
        texts = [self.as_text.format(each.sql) for each in (stored, given)]
        if kinds <= set(INSTANTS):
            return super().keeps(stored, given)
        if stored.kind is TypeKind.FLOAT and given.kind is TypeKind.INTEGER:  # Its = would round the staged one too.
            return f"{are_equal} and {given.sql} between -{2**53} and {2**53}"
        if stored.kind is TypeKind.FLOAT and given.kind is TypeKind.DECIMAL:
            return f"{are_equal} and {' = '.join(map(_WITHOUT_ZEROS.format, texts))}"
        if kinds <= set(NUMBERS):
            return are_equal
        if len(kinds) == 1:
            return self.identical([stored], [given])
        same_text = " = ".join(map(self.predicates.exact_text.format, texts))
        may_print_less = given.kind in (TypeKind.FLOAT, TypeKind.TIME, TypeKind.TIMESTAMP)
        return f"{same_text} and {are_equal}" if may_print_less else same_text

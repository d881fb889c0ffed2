"""The one text that every engine writes for a value, and the hash that they all make of a row of such texts.

The same text must prove two values equal. Equal values may still get other texts, as a float with an exponent does.
That costs only a second look at their rows.
"""

from collections.abc import Sequence
from typing import ClassVar

from cat_airflow.engines.dialect import Dialect, TypeKind
from cat_airflow.engines.predicates import INSTANTS, NUMBERS, Field

#: Two columns can have a common form only if their kinds are in one of these.
_ALIKE = (
    {*NUMBERS, TypeKind.BOOLEAN},
    {TypeKind.TEXT, TypeKind.UUID},
    {TypeKind.TEXT, TypeKind.BINARY},
    {*INSTANTS},
    {TypeKind.TIME},
)


class CommonForms:
    """Each piece of SQL has ``{0}`` for a cell that is not NULL. One that is empty is not known for the engine.

    A number is plain decimal digits. A time is ISO, with a space and in UTC. Neither ends in zeros after a point.
    """

    #: The text that the engine prints, for a whole number, a date and whatever has no piece of its own.
    printed: ClassVar[str] = "cast({0} as varchar)"
    #: Given text, it drops the zeros at the end of a fraction, and the point if nothing is left after it.
    trimmed: ClassVar[str] = "case when strpos({0}, '.') > 0 then rtrim(rtrim({0}, '0'), '.') else {0} end"
    #: The shortest digits that give the float back, for 64 bits and for 32.
    double: ClassVar[str] = ""
    single: ClassVar[str] = ""
    boolean: ClassVar[str] = "case when {0} then '1' else '0' end"
    #: A timestamp with a zone as the text of one without, in UTC.
    in_utc: ClassVar[str] = ""
    #: Text as it is read, and how many code points that has.
    text: ClassVar[str] = "{0}"
    characters: ClassVar[str] = "length({0})"
    #: Bytes as hexadecimal digits in lower case.
    hexadecimal: ClassVar[str] = ""
    #: Whether its type of text holds bytes too.
    text_holds_bytes: ClassVar[bool] = False
    #: The first 60 bits of the SHA-256 of a text in UTF-8, as a whole number.
    digest: ClassVar[str] = ""

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect

    def form(self, field: Field, partner: Field) -> str:
        """Return SQL for the text of a cell that meets those of ``partner``, or nothing if they share no exact one."""
        kinds = {field.kind, partner.kind}
        if not any(kinds <= alike for alike in _ALIKE):
            return ""
        if TypeKind.BINARY in kinds:
            holds_bytes = field.kind is TypeKind.BINARY or self.text_holds_bytes
            return self.of_bytes(field) if holds_bytes and self.hexadecimal else ""
        if field.kind in (TypeKind.TEXT, TypeKind.UUID):
            # Text is read as the UUID that it meets, in either letter case.
            return f"lower({self.of_text(field)})" if len(kinds) == 2 else self.of_text(field)
        if field.kind is TypeKind.DATE:
            day = self.printed.format(field.sql)
            return day if len(kinds) == 1 else self.join([day, "' 00:00:00'"])
        return self.of_time(field) if field.kind in (TypeKind.TIMESTAMP, TypeKind.TIME) else self.of_number(field)

    def of_number(self, field: Field) -> str:
        if field.kind is TypeKind.DECIMAL:
            return self.trimmed.format(self.printed.format(field.sql))
        if field.kind is TypeKind.FLOAT:
            return (self.single if self.dialect.is_single(field.type_name) else self.double).format(field.sql)
        return (self.boolean if field.kind is TypeKind.BOOLEAN else self.printed).format(field.sql)

    def of_time(self, field: Field) -> str:
        if field.kind is TypeKind.TIME and self.dialect.bare_type(field.type_name) != "time":  # It may have a zone.
            return ""
        text = (self.in_utc if self.dialect.has_zone(field.type_name) else self.printed).format(field.sql)
        return text and self.trimmed.format(text)

    def of_text(self, field: Field) -> str:
        """Its length comes first, so that nothing inside it can pass for the end of the cell."""
        text = self.plain_text(field)
        return self.join([self.printed.format(self.characters.format(text)), "':'", text])

    def plain_text(self, field: Field) -> str:
        return (self.printed if field.kind is TypeKind.UUID else self.text).format(field.sql)

    def of_bytes(self, field: Field) -> str:
        return self.join(["'x'", self.hexadecimal.format(field.sql)])

    def join(self, texts: Sequence[str]) -> str:
        """The result is NULL if one of the texts is."""
        return f"({' || '.join(texts)})"

    def row_hash(self, cells: Sequence[tuple[Field, str]], seed: int) -> str:
        """Hash fields by their forms. The result is NULL if the server cannot write one of them."""
        texts = [f"'{seed:x}'"]
        for field, form in cells:
            texts += ["'|'", f"case when {field.sql} is null then 'N' else {form} end"]
        return self.digest.format(self.join(texts))

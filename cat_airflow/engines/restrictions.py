"""Refuse to judge a table of which the account sees only a part."""

from collections.abc import Iterable

from cat_airflow.engines.catalog import Hidden, Restriction
from cat_airflow.spec.errors import CatTestError

_POLICY_ADVICE = (
    "Use an account that sees every row. "
    "If only the rows that this one sees are to be tested, say so with Row level security: intended."
)
_GRANT_ADVICE = "Grant it SELECT on the whole table, or test a view of what it may read."


def refuse_hidden_data(restrictions: Iterable[Restriction], *, policy_is_intended: bool) -> None:
    """Raise ``CatTestError`` if rows or columns are hidden, since a pass would say nothing about them."""
    for restriction in restrictions:
        if restriction.hides is not Hidden.ROWS:
            raise CatTestError(f"{restriction.sentence} {_GRANT_ADVICE}")
        if not policy_is_intended:
            raise CatTestError(f"{restriction.sentence} {_POLICY_ADVICE}")

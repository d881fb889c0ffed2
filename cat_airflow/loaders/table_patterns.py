"""The tables that a pattern such as ``sales.*`` selects."""

from dataclasses import replace

from cat_airflow.engines.catalog import refuse_hidden_data
from cat_airflow.loaders.draft import Draft
from cat_airflow.loaders.entries.checks import for_columns, for_table, written
from cat_airflow.loaders.properties import Surroundings
from cat_airflow.spec.all_options import AllOptions
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.spelling import matches


def tables_of(draft: Draft, around: Surroundings) -> list[Draft]:
    """Return a draft for each table. A pattern of columns passes over a table, and stays only if it matches in none."""
    properties, session = draft.properties, around.session
    patterns = {written(check).column_pattern for check in draft.checks} - {""}
    options = AllOptions(**properties.filled(properties.rendered(around.render)))
    *within, pattern = options.table
    if len(within) > 1 or "*" in "".join(within):
        raise CatTestError("A pattern selects the tables of one schema in the connection's database, as in sales.*.")
    with session.keeping_connections():
        source = options.side("first")
        catalog = session.catalog(session.query(source).database, f"the catalog of {source.conn_id!r}")
        schema = catalog.schema_named(within[0]) if within else None

        def is_selected(name: str) -> bool:
            is_left_out = matches(name, options.except_) or matches(f"{schema}.{name}", options.except_)
            return matches(name, [pattern]) and not is_left_out

        hidden = [each for each in catalog.restrictions(schema) if is_selected(each.table)]
        names = sorted(table.name for table in catalog.tables(schema) if is_selected(table.name))
        refuse_hidden_data([each for each in hidden if each.table not in names], policy_is_intended=False)
        if not names:
            raise CatTestError(f"The pattern {'.'.join(options.table)} selects no table.")
        columns: dict[str, list[str]] = {name: [] for name in names}
        for column in catalog.columns(schema) if patterns else ():
            columns.get(column.table, []).append(column.name)

    every = [name for some in columns.values() for name in some]
    unmatched = {each for each in patterns if not any(matches(name, [each]) for name in every)}
    drafts = []
    for name in names:
        table = for_columns(for_table(draft, (schema, name) if schema else (name,)), columns[name])
        kept = {"", *unmatched} if name == names[0] else {""}
        if checks := tuple(check for check in table.checks if written(check).column_pattern in kept):
            drafts.append(replace(table, checks=checks))
    return drafts

"""The rows that a failed check shows, and the file that gets all of them."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice

from cat_airflow.compare.columns.layout import Layout
from cat_airflow.compare.rows.rules import alone
from cat_airflow.compare.rows.spill import Workspace
from cat_airflow.compare.sets import Outcome
from cat_airflow.compare.summary.tally import Tally
from cat_airflow.engines.predicates import Field
from cat_airflow.engines.secrets import redact
from cat_airflow.reading.reader import SourceError
from cat_airflow.reading.values import Row
from cat_airflow.report.cells import harmless
from cat_airflow.report.findings import findings
from cat_airflow.run.checks.plan import Setting
from cat_airflow.run.checks.subject import Rows, spelled
from cat_airflow.run.runner import differences_sink
from cat_airflow.run.session import explain
from cat_airflow.spec.result import Result

#: A sample is filled up to so many columns. The SQL below it selects all of them.
_COLUMNS_SHOWN = 7


def of_rows(setting: Setting, offenders: Rows, offending: Sequence[Field], count: int) -> Result:
    """Whole rows, with the key and the offending columns first."""
    if not _is_wanted(setting, count):
        return Result()
    table = setting.table
    key = key_of(setting) or list(map(table.field, table.primary_key))
    first = list(dict.fromkeys([*key, *offending]))
    others = [table.fields[at] for at in setting.layout.positions[0] if table.fields[at] not in first]
    room = len(others) if setting.spec.differences_path else max(_COLUMNS_SHOWN - len(first), 0)
    fields = [*first, *others[:room]]
    order = f"\norder by {', '.join(field.sql for field in key)}" if key else ""
    return of_query(setting, offenders.select(field.sql for field in fields) + order, fields, count)


def of_query(setting: Setting, sql: str, fields: Sequence[Field], count: int, *, counted: bool = False) -> Result:
    """``counted``: after the fields, each row says how many of the table's rows it stands for."""
    if not _is_wanted(setting, count):
        return Result()
    spec, table = setting.spec, setting.table
    query = table.query(sql if spec.differences_path else table.dialect.limited(sql, spec.sample_size))
    try:
        with table.session.read([query]) as (rows,):
            return of_values(setting, rows.decoded(), fields, counted=counted)
    except SourceError as error:
        if spec.differences_path:
            raise
        reason = harmless(redact(explain(error, private=spec.private)))
        return Result(warnings=[f"The rows were counted, but no sample could be read: {reason}"])


def of_values(setting: Setting, rows: Iterable[Row], fields: Sequence[Field], *, counted: bool) -> Result:
    """Reads no more of the rows than it needs."""
    spec = setting.spec
    names = [field.name for field in fields] + ["rows"] * counted
    masked = frozenset(at for at, field in enumerate(fields) if setting.hides(field.name))
    layout = Layout([list(range(len(names)))], [names], (), [], masked)
    with _tally(setting, layout) as tally:
        for row in rows if spec.differences_path else islice(rows, spec.sample_size):
            tally.add([alone(0, row)])
    return findings(spec, Outcome(layout, tally, [0], complete=True), redact)


def key_of(setting: Setting) -> list[Field]:
    """A key from a file's defaults is for the tables that have it."""
    table, key = setting.table, setting.spec.key
    by_position = {str(at): field.name for at, field in enumerate(table.fields, start=1)}
    names = [by_position.get(name, name) for name in key]
    if "key" in setting.inherited and not all(spelled(name, by_position.values()) for name in names):
        return []
    return list(map(table.field, names))


def _is_wanted(setting: Setting, count: int) -> bool:
    return bool(setting.spec.differences_path or (count and setting.spec.sample_size))


@contextmanager
def _tally(setting: Setting, layout: Layout) -> Iterator[Tally]:
    with closing(Workspace(setting.table.session.pulse)) as space, differences_sink(setting.spec, layout) as sink:
        yield Tally(setting.spec, space, sink)

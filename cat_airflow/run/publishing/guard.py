"""How other writers are noticed, on an engine that cannot keep them out from the start of a publish."""

from cat_airflow.engines.connections import Database
from cat_airflow.reading.values import Row
from cat_airflow.run.publishing.change import CHANGED_MEANWHILE, Change
from cat_airflow.runtime.session import Query
from cat_airflow.runtime.writer import Writer
from cat_airflow.spec.check_findings.publishing import RowChanges
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.publishing import Order


class Guard:
    """Raises unless the table is the one that was checked. It does nothing without ``Publisher.fingerprint``.

    Such an engine locks a table only when rows of it are updated or deleted. Of two publishers, the one that gets the
    lock second finds that the committed table is no longer the one that it began with.
    """

    def __init__(self, change: Change, order: Order) -> None:
        self._change, self._order, self._table = change, order, change.table
        self._writer, self._sql = change.snapshot.writer, change.snapshot.writer.publisher
        self._expected = self._fingerprint(self._writer.database)

    def after_the_write(self, changes: RowChanges, *, has_rejects: bool) -> None:
        """Get the lock, and see that nobody came before it and that the write is all there."""
        if not self._sql.fingerprint:
            return
        change, writer = self._change, self._writer
        if (changes.added or has_rejects) and not (changes.changed or changes.removed):  # An INSERT locks nothing.
            column = change.snapshot.written[0].sql
            writer.execute(f"update {self._table.sql} set {column} = {column} where {change.replaced}")
        # Only a new session is sure to see all that others have committed.
        with Writer(self._table.session, writer.own_database, self._sql, "the table") as newcomer:
            self._require_the_expected(newcomer.database)
        self._expected = self._fingerprint(writer.database)
        left = Change(change.snapshot, self._order, change.key).measure()
        if not isinstance(left, RowChanges) or left.added or left.changed or left.removed:
            raise CatTestError(CHANGED_MEANWHILE)

    def before_the_commit(self) -> None:
        """Notice rows that others have added since the write, and a transaction that the server has rolled back."""
        self._require_the_expected(self._writer.database)

    def _require_the_expected(self, database: Database) -> None:
        if self._fingerprint(database) != self._expected:
            raise CatTestError(CHANGED_MEANWHILE)

    def _fingerprint(self, database: Database) -> list[Row]:
        if not self._sql.fingerprint:
            return []
        table = self._table
        hashed = self._sql.fingerprint.format(", ".join(map(self._sql.exactly, self._change.snapshot.fields)))
        sql = f"select {table.dialect.count_all}, {hashed} from {table.sql}"
        return table.session.answers([Query(database, sql, None, f"the table {'.'.join(table.name)}")])[0]

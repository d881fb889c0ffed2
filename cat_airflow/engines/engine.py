"""What every engine declares. ``Engine`` itself serves any ``DbApiHook`` that has no file of its own."""

from collections.abc import Mapping
from enum import Enum, auto
from functools import cache
from importlib import import_module
from typing import Any, ClassVar

from cat_airflow.engines.catalog import Catalog
from cat_airflow.engines.changes import Changes
from cat_airflow.engines.common_forms import CommonForms
from cat_airflow.engines.dialect import Dialect
from cat_airflow.engines.predicates import Predicates
from cat_airflow.engines.publishers.base import Publisher
from cat_airflow.engines.settings import Settings
from cat_airflow.reading.process import one_at_a_time, task_channel
from cat_airflow.reading.source import Source

#: What our connections are called on the server.
#: How long connecting may take, where neither the driver nor the connection sets a shorter limit.
CONNECT_SECONDS = 30


class Can(Enum):
    """The conformance suite holds an engine to each of these that it declares."""

    #: Rows arrive in flat memory.
    STREAM = auto()
    #: A running query can be stopped from another thread.
    CANCEL = auto()
    #: The session itself refuses to write, whatever the statement.
    READ_ONLY = auto()
    #: The catalog knows primary, unique and foreign keys.
    LIST_KEYS = auto()
    #: ``Dialect.exact_terms`` works, so two queries on one connection can be compared there.
    GROUP_EXACTLY = auto()
    #: ``Dialect.row_hash`` works, so two servers can be compared without their rows.
    FINGERPRINT = auto()
    #: ``row_number() over ()`` follows the ORDER BY of a subquery.
    NUMBER_ROWS = auto()
    #: Dates are a type of their own, so a test can be partitioned by one.
    SPLIT_BY_DATE = auto()


class Engine:
    """An engine's module imports its driver only inside the methods that use it, and sqlglot by ``load_sqlglot``."""

    #: The engine's one identity.
    name: ClassVar[str] = "generic"
    title: ClassVar[str] = "this engine"
    #: Airflow's connection types that lead here. The first is the one that a connection string gets.
    connection_types: ClassVar[tuple[str, ...]] = ()
    #: The path of its SQL hook. A connection of another type leads here too if its hook extends this one.
    hook: ClassVar[str] = ""
    #: A pattern for what its server calls itself through ODBC.
    odbc_names: ClassVar[str] = ""
    #: What to give to ``pip install`` for the hook and the driver.
    requirement: ClassVar[str] = ""
    #: For a hook that hands any parameter to a driver which ignores unknown ones: those that the driver knows.
    driver_params: ClassVar[frozenset[str] | None] = None

    source: ClassVar[type[Source]] = Source
    #: For a driver that serves many engines: a source whose one cell is the name of the server.
    server_name: ClassVar[type[Source] | None] = None
    dialect: ClassVar[Dialect] = Dialect(Source.syntax)
    predicates: ClassVar[type[Predicates]] = Predicates
    catalog: ClassVar[type[Catalog]] = Catalog
    changes: ClassVar[type[Changes]] = Changes
    #: ``None``: it has no known way to change a table all at once, so nothing is published there.
    publisher: ClassVar[type[Publisher] | None] = None
    #: Said when a publish is refused, if the engine has transactions that might seem to serve.
    why_no_publisher: ClassVar[str] = ""
    #: With these, its rows can be compared with another engine's by their hashes.
    common_forms: ClassVar[type[CommonForms] | None] = None
    can: ClassVar[frozenset[Can]] = frozenset()
    #: How its ADO.NET connection strings become Airflow connections.
    settings: ClassVar[Settings | None] = None
    #: Said in the log whenever pushdown is used, if streaming may well be faster.
    pushdown_caveat: ClassVar[str] = ""
    #: Whether a table's full name has only two parts.
    schema_is_database: ClassVar[bool] = False

    def new_hook(self, connection: Any, params: Mapping[str, Any]) -> Any:
        """Make a hook that uses this connection, and does not look it up again."""
        if connection.conn_type not in self.connection_types:
            hook = one_at_a_time(connection.get_hook)(hook_params=dict(params))
            _give_connection(hook, connection)
            return hook
        hook_class = _imported(self.hook)
        hook = hook_class.__new__(hook_class)  # Some hooks want their connection while they are being made.
        _give_connection(hook, connection)
        with task_channel():
            hook.__init__(**{hook_class.conn_name_attr: connection.conn_id, **params})
        return hook

    def default_extra(self) -> dict[str, Any]:
        """Give what a connection's extra holds unless it says otherwise: our name, and a limit for connecting."""
        return {}

    def inline_hook_params(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        """What the hook takes from a connection string only as its own arguments."""
        return {}

    def file_of(self, hook: Any) -> str | None:
        """The path of a database that is a file, whose hook does not describe it to OpenLineage."""
        return None


@cache
@one_at_a_time
def _imported(path: str) -> Any:
    module, _, name = path.rpartition(".")
    return getattr(import_module(module), name)


def _give_connection(hook: Any, connection: Any) -> None:
    """Every hook finds its connection by this one method, though few take one as an argument."""

    def get_connection(conn_id: str) -> Any:
        return connection if conn_id == connection.conn_id else hook_class.get_connection(conn_id)

    hook_class = type(hook)
    hook.get_connection = get_connection

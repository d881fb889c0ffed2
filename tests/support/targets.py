"""A connection that the conformance suite runs on. It reaches the database only through the engine's own hook."""

import json
import os
import re
import subprocess
import sys
import uuid
from contextlib import ExitStack, contextmanager
from importlib import import_module

import yaml

from cat_airflow import run_test
from cat_airflow.engines import registry
from cat_airflow.engines.connections import from_airflow
from cat_airflow.runtime.session import Query, Session
from tests.support import ROOT, child, engines, servers
from tests.support.proxy import cutting_proxy

FACTS = yaml.safe_load((ROOT / "tests/engines/conformance.yaml").read_text(encoding="utf-8"))
#: An Airflow connection as JSON or as a URI. With it, the suite runs on that connection alone.
OWN_CONNECTION = os.environ.get("CAT_TEST_CONNECTION")
EMULATORS = ("fakesnow", "spark", "zetasql")
_SVV = ("tables", "columns")


class Target:
    def __init__(self, name, fields, write=None):
        """``write`` runs a statement on an emulator, whose facts are those of its engine and then its own."""
        self.name, self.fields = name, fields
        self._write = write
        self.database = Session().identify(from_airflow(name), name)
        self.engine = self.database.engine
        self.dialect = self.engine.dialect
        self.facts = FACTS["defaults"] | FACTS.get(self.engine.name, FACTS["odbc"]) | (FACTS[name] if write else {})
        self.schema = os.environ.get("CAT_TEST_SCHEMA")
        self._made = []

    def execute(self, *statements):
        """With the right to write, which a test's own hook may lack."""
        from cat_airflow.tasks.compat import BaseHook

        if self._write:
            for statement in statements:
                self._write(statement)
            return
        hook = registry.Engine.new_hook(self.engine, BaseHook.get_connection(self.name), {})
        hook.log_sql = False
        hook.run(list(statements), autocommit=True)

    def rows(self, sql):
        return Session().answers([Query(self.database, sql, None, "the query")])[0]

    def create(self, what, rest, suffix="", name=None):
        """Returns the name as it is, and as SQL."""
        name = name or f"cat_conformance_{uuid.uuid4().hex[:8]}{suffix}"
        quoted = self.dialect.quote(self.schema, name)
        self.execute(f"create {what} {quoted} {rest}")
        self._made.append(f"drop {what} {quoted}")
        return name, quoted

    def table(self, columns, rows):
        """From rows of SQL expressions. Returns its name as SQL."""
        _, table = self.create("table", f"({columns}) {self.facts['table']}")
        if rows:
            self.execute(f"insert into {table} {' union all '.join(map(self.select, rows))}")
        return table

    def select(self, cells):
        return f"select {cells} {self.facts['one_row']}"

    def value(self, value, sql_type):
        literal = self.dialect.literal(value)
        return self.facts["values"].get(sql_type, self.facts["value"]).format(text=literal, type=sql_type)

    def series(self, count, cells="i"):
        return f"select {cells} from ({self.facts.get('series', digits(count)).format(n=count)}) numbers"

    def clean_up(self):
        if self._made:
            self.execute(*reversed(self._made))
        self._made.clear()


def digits(count):
    ten = " union all ".join(f"select {digit} as n" for digit in range(10))
    places = range(len(str(count - 1)))
    total = " + ".join(f"d{at}.n * {10**at}" for at in places)
    tables = " cross join ".join(f"({ten}) d{at}" for at in places)
    return f"select i from (select 1 + {total} as i from {tables}) all_numbers where i <= {count}"


@contextmanager
def open_target(name, request):
    with ExitStack() as stack:
        write = None
        if name == "own":
            os.environ["AIRFLOW_CONN_OWN"], fields = OWN_CONNECTION, {}
        elif name in engines.NAMES:
            fields = request.getfixturevalue(name).fields
        elif name in EMULATORS:
            fields, write = stack.enter_context(import_module(f"tests.support.emulators.{name}").started())
            engines.define(name, fields)
        else:
            fields = stack.enter_context(_server(name, request))
            engines.define(name, fields)
        yield Target(name, fields, write)


def _server(name, request):
    if name.startswith("mysql"):
        return servers.mysql(name)
    if name == "pgbouncer":
        return servers.pgbouncer(request.getfixturevalue("postgres"))
    if name == "redshift_driver":
        return _postgres_as_redshift(request.getfixturevalue("postgres"))
    return getattr(servers, name)()


@contextmanager
def _postgres_as_redshift(postgres):
    """Redshift's real hook and driver. PostgreSQL lets them in once a pooler has dropped their own settings."""
    servers.imported("redshift_connector")
    postgres.execute(*(f"create or replace view svv_{each} as table information_schema.{each}" for each in _SVV))
    postgres.execute(
        "create or replace view svv_rls_relation as select current_database() as datname, schemaname as relschema,"
        " tablename as relname, rowsecurity as is_rls_on from pg_tables"
    )
    own = "client_protocol_version,driver_version,os_version,driver_discovery_version"
    backslashes_escape = "set standard_conforming_strings = off"

    def bare_version(data):  # The driver cannot read a packager's remark after the server's version.
        return re.sub(rb"(?<=server_version\0)([\d.]+)([^\0]*)", lambda found: found[1] + b" " * len(found[2]), data)

    with (
        servers.pgbouncer(postgres, mode="session", ignoring=own, at_start=backslashes_escape) as fields,
        cutting_proxy(fields["port"], 1 << 60, reset=False, edit=bare_version) as port,
    ):
        yield {**fields, "conn_type": "redshift", "port": port, "password": "unused", "extra": {"ssl": False}}


def run_alone(warm_up, **options):
    """A test of one set in a process of its own. The result says by how many megabytes that grew."""
    command = [sys.executable, "-m", __name__, json.dumps([warm_up, options])]
    env = {**os.environ, "ARROW_DEFAULT_MEMORY_POOL": "system"}  # Arrow's own keeps pages that were given back.
    return child.finish(subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=ROOT, env=env))


if __name__ == "__main__":
    warm_up, options = json.loads(sys.argv[1])
    run_test(**{**options, "query": warm_up})
    before = child.peak_megabytes()
    print(json.dumps({**run_test(**options).to_json(), "grown": child.peak_megabytes() - before}))

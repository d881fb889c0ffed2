"""A database of the tests' own on each engine, known to Airflow by the engine's name."""

import json
import os
import sqlite3
import uuid
from contextlib import closing

import duckdb
import psycopg

from tests.support import unavailable

NAMES = ["postgres", "mysql", "sqlite", "duckdb"]


def define(conn_id, fields, set_variable=os.environ.__setitem__):
    set_variable(f"AIRFLOW_CONN_{conn_id.upper()}", json.dumps(fields))
    return conn_id


def provide(engine):
    engine.create()
    define(engine.name, engine.fields)
    yield engine
    engine.drop()


class Engine:
    def execute(self, *statements):
        """Runs them in one session, and returns the last one's rows."""
        with closing(self.connect()) as connection:
            cursor = connection.cursor()
            for statement in statements:
                cursor.execute(statement)
            return [tuple(row) for row in cursor.fetchall()] if cursor.description else None

    def table(self, columns, rows):
        """Makes a table from rows of SQL literals, and returns its name."""
        name = f"t_{uuid.uuid4().hex[:12]}"
        inserts = [f"insert into {name} values {', '.join(f'({row})' for row in rows)}"] if rows else []
        self.execute(f"create table {name} ({columns})", *inserts)
        return name

    def literal(self, value):
        """Writes NULL, a number or text as SQL."""
        if not isinstance(value, str):
            return "null" if value is None else str(value)
        return "'" + value.replace("'", "''").replace("\\", "\\\\" if isinstance(self, MySql) else "\\") + "'"

    def script(self, path):
        self.execute(*filter(str.strip, path.read_text(encoding="utf-8").split(";")))


class Server(Engine):
    def __init__(self):
        self.database = f"cat_airflow_test_{uuid.uuid4().hex[:8]}"
        self.fields = {"conn_type": self.name, "host": "127.0.0.1", "port": self.port, "login": self.login}
        self.fields["schema"] = self.database

    def create(self):
        try:
            connection = self.connect(self.always_there)
        except Exception as error:
            unavailable(f"Needs {self.name} on localhost, and its driver: {error}")
        with closing(connection):
            connection.cursor().execute(f"create database {self.database}")

    def drop(self):
        for session, _ in self.sessions():
            self.kill(session)
        with closing(self.connect(self.always_there)) as connection:
            connection.cursor().execute(f"drop database {self.database}")

    def running(self, marker):
        return [session for session, query in self.sessions() if marker in (query or "")]


class Postgres(Server):
    name, port, login, always_there = "postgres", 5432, "postgres", "postgres"

    def connect(self, database=None):
        return psycopg.connect(host="127.0.0.1", user=self.login, dbname=database or self.database, autocommit=True)

    def series(self, count, cells="i"):
        return f"select {cells} from generate_series(1, {count}) i"

    def sleep(self, seconds):
        return f"select 1 as i from pg_sleep({seconds})"

    def sessions(self):
        return self.execute(
            "select pid, query from pg_stat_activity"
            " where datname = current_database() and pid <> pg_backend_pid() and backend_type = 'client backend'"
        )

    def kill(self, session):
        self.execute(f"select pg_terminate_backend({session}, 5000)")


class MySql(Server):
    name, port, login, always_there = "mysql", 3306, "root", "mysql"

    def connect(self, database=None):
        import MySQLdb

        database = database or self.database
        place = {"host": "127.0.0.1", "port": self.port, "user": self.login, "database": database}
        return MySQLdb.connect(**place, charset="utf8mb4", autocommit=True)

    def series(self, count, cells="i"):
        return f"select {cells} from (select cast(seq as signed) as i from seq_1_to_{count}) numbers"

    def sleep(self, seconds):
        return f"select 1 + sleep({seconds}) as i"

    def sessions(self):
        return self.execute(
            "select id, info from information_schema.processlist where db = database() and id <> connection_id()"
        )

    def kill(self, session):
        self.execute(f"begin not atomic declare continue handler for 1094 begin end; kill {session}; end")


class MySql84(MySql):
    """MySQL itself, where the other is MariaDB. Its server is the tests' own, and goes with them."""

    name = "mysql84"

    def __init__(self, fields):
        self.fields, self.port, self.database = fields, fields["port"], fields["schema"]
        define(self.name, fields)


class Embedded(Engine):
    def __init__(self, path):
        self.path = path
        self.fields = {"conn_type": self.name, "host": str(path)}

    def create(self):
        self.execute("create table anchor (id integer)")

    def drop(self):
        self.path.unlink()


class Sqlite(Embedded):
    name = "sqlite"

    def connect(self):
        return sqlite3.connect(self.path, isolation_level=None)

    def series(self, count, cells="i"):
        numbers = f"with recursive n(i) as (select 1 union all select i + 1 from n where i < {count}) select i from n"
        return f"select {cells} from ({numbers})"


class DuckDb(Embedded):
    name = "duckdb"

    def connect(self):
        return duckdb.connect(self.path)

    def series(self, count, cells="i"):
        return f"select {cells} from range(1, {count} + 1) numbers(i)"


def compare(first, first_query, second, second_query, **options):
    from cat_airflow import run_test

    first, second = (getattr(engine, "name", engine) for engine in (first, second))
    sets = {"first_conn_id": first, "first_query": first_query, "second_conn_id": second, "second_query": second_query}
    return run_test(**{"expectation": "sets match", **sets, **options})

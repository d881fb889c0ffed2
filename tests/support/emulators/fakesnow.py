"""Snowflake's real hook and connector talk to fakesnow's server, which runs their SQL on DuckDB."""

import re
from contextlib import closing, contextmanager
from functools import cache, partial
from unittest.mock import patch

from tests.support.servers import imported

_NO_POLICIES = "(select '' as policy_name where false)"


@cache
def _server():
    """Its first call imports a module of the same name, which takes its place."""
    return imported("fakesnow").server


@contextmanager
def started():
    server = _server()
    from fakesnow import info_schema
    from snowflake import connector

    view = "SQL_CREATE_GLOBAL_INFORMATION_SCHEMA_COLUMNS_VIEW"
    with_digits = getattr(info_schema, view).replace("COLLATION_NAME,", "DATETIME_PRECISION, COLLATION_NAME,")
    # The hook passes on none of these. The connector would retry for ever what fakesnow answers with a 500.
    plain = {"protocol": "http", "platform_detection_timeout_seconds": 0.0, "network_timeout": 20}
    execute = connector.cursor.SnowflakeCursorBase.execute

    def with_stand_ins(cursor, sql, *arguments, **options):
        """It has no policies, and no hash of many rows."""
        sql = re.sub(r"table\(information_schema.policy_references\(.*\)\)", _NO_POLICIES, sql)
        sql = re.sub(r"hash_agg\((.*)\) from", r"sum(hash(\1) % 1000000007) from", sql)
        return execute(cursor, sql, *arguments, **options)

    with (
        patch.object(connector.cursor.SnowflakeCursorBase, "execute", with_stand_ins),
        patch.object(info_schema, view, with_digits),
        patch.object(connector, "connect", partial(connector.connect, **plain)),
        server() as given,
        closing(connector.connect(**{**given, **plain}, database="SHOP", schema="RAW")) as writer,
    ):
        extra = {name: given[name] for name in ("account", "host", "port", "session_parameters")}
        fields = {"conn_type": "snowflake", "login": given["user"], "password": "unused", "schema": "RAW"}

        def write(statement):
            if not statement.startswith("ALTER SESSION"):  # It has no such settings.
                writer.cursor().execute(statement)

        yield {**fields, "extra": {**extra, "database": "SHOP"}}, write

"""Databricks' real hook gets a small connection to Spark, which runs in this process and listens only on localhost."""

import logging
import sys
import tempfile
import uuid
from contextlib import contextmanager
from unittest.mock import patch

from pytest import MonkeyPatch

from tests.support.servers import imported

SETTINGS = {
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "OFF",
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.session.timeZone": "UTC",
}


@contextmanager
def started():
    imported("pyspark")
    from pyspark.sql import SparkSession

    with tempfile.TemporaryDirectory(prefix="cat-airflow-spark-") as folder, MonkeyPatch.context() as changes:
        changes.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        changes.setenv("PYSPARK_PYTHON", sys.executable)
        logging.getLogger("py4j").setLevel(logging.WARNING)  # It logs while the process ends.
        builder = SparkSession.builder.master("local[1]").config(map={**SETTINGS, "spark.sql.warehouse.dir": folder})
        with builder.getOrCreate() as spark, patch("databricks.sql.connect", lambda *_, **__: Connection(spark)):
            fields = {"conn_type": "databricks", "host": "127.0.0.1", "password": "unused"}
            yield {**fields, "extra": {"http_path": "/unused"}}, spark.sql


class Connection:
    def __init__(self, spark):
        self._session = spark.newSession()  # It has temporary views of its own.

    def cursor(self):
        return Cursor(self._session)

    def close(self):
        pass


class Cursor:
    """It has what the engine uses of the driver's cursor. Like a warehouse, it runs a query to its end first."""

    def __init__(self, session):
        self._session = session
        self._tag = uuid.uuid4().hex

    def execute(self, sql, parameters=None):
        self._session.sparkContext.addJobTag(self._tag)
        frame = self._session.sql(sql, parameters)
        self.description = list(map(_entry, frame.schema))
        self._rows = frame.toArrow() if frame.columns else None

    def fetchmany_arrow(self, size):
        rows, self._rows = self._rows[:size], self._rows[size:]
        return rows

    def fetchall(self):
        return [tuple(row.values()) for row in self._rows.to_pylist()]

    def cancel(self):
        self._session.sparkContext.cancelJobsWithTag(self._tag)

    def close(self):
        pass


def _entry(field):
    """The driver has no name of its own for a timestamp without a zone."""
    kind = field.dataType
    name = kind.simpleString().partition("<")[0].partition("(")[0].removesuffix("_ntz")
    return field.name, name, None, None, getattr(kind, "precision", None), getattr(kind, "scale", None), None

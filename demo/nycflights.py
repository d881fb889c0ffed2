"""The five tables of nycflights13 in a DuckDB file: every flight that left New York in 2013.

The data is from the US Bureau of Transportation Statistics, the FAA, OpenFlights and the Iowa Environmental Mesonet,
as the package nycflights13 ships it (CC0).
"""

import tempfile
from importlib.metadata import distribution
from pathlib import Path
from zipfile import ZipFile

import duckdb


def load(path: str = "flights.duckdb") -> None:
    data = Path(str(distribution("nycflights13").locate_file("nycflights13/data")))
    with tempfile.TemporaryDirectory() as folder, ZipFile(data / "flights.csv.zip") as archive:
        files = [*sorted(data.glob("*.csv")), Path(archive.extract("flights.csv", folder))]
        with duckdb.connect(path) as database:
            for file in files:
                rows = "select * from read_csv(?, nullstr = 'NA')"
                database.execute(f"create or replace table {file.stem} as {rows}", [str(file)])


if __name__ == "__main__":
    load()

"""Run a script as a person would: with the engine's own client, and none of its options that stop at an error."""

import shutil
import subprocess
from contextlib import closing

import duckdb

from tests.support import unavailable


def run_script(engine, path, *, strictly=False):
    """Returns the errors that the client printed. ``strictly`` turns on what SQLite and MariaDB leave to the user."""
    if engine.name == "duckdb":
        return _run_on_duckdb(engine, path)
    command = {
        "postgres": ["psql", "-X", "--host=127.0.0.1", "--username=postgres"],
        "mysql": ["mariadb", "--host=127.0.0.1", "--user=root", *([] if strictly else ["--force"])],
        "sqlite": ["sqlite3", *(["-cmd", "pragma foreign_keys = on"] if strictly else [])],
    }[engine.name]
    if not shutil.which(command[0]):
        unavailable(f"Needs the client {command[0]}.")
    database = str(engine.path) if engine.name == "sqlite" else engine.database
    done = subprocess.run([*command, database], input=path.read_bytes(), capture_output=True, check=False)
    return done.stderr.decode(errors="replace")


def _run_on_duckdb(engine, path):
    errors = []
    with closing(engine.connect()) as connection:
        for line in path.read_text(encoding="utf-8").split("\n")[1:-1]:
            try:
                connection.execute(line).fetchall()
            except duckdb.Error as error:
                errors.append(str(error))
    return "\n".join(errors)

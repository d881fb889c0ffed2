"""A private Airflow in one folder, on localhost. The demo, the tour and the tests all use it."""

import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from base64 import urlsafe_b64encode
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from importlib.metadata import distributions
from pathlib import Path
from typing import Any, NamedTuple

import psutil
import sqlalchemy

ROOT = Path(__file__).parent.parent
AIRFLOW_3 = any(distributions(name="apache-airflow-core"))


class Task(NamedTuple):
    task_id: str
    map_index: int
    state: str | None
    try_number: int
    label: str | None


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Stack:
    def __init__(self, home: Path, dags: Path, connections: Mapping[str, Any], port: int = 0, **settings: str) -> None:
        """``settings`` are Airflow's, named like ``CORE__PARALLELISM``."""
        self.home = home
        self.port = port or free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        settings = {
            "DATABASE__SQL_ALCHEMY_CONN": f"sqlite:///{home}/airflow.db",
            "CORE__DAGS_FOLDER": str(dags),
            "CORE__LOAD_EXAMPLES": "false",
            "CORE__DAGS_ARE_PAUSED_AT_CREATION": "false",
            "CORE__PARALLELISM": "4",
            "CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS": "true",
            "CORE__FERNET_KEY": urlsafe_b64encode(secrets.token_bytes(32)).decode(),
            "CORE__EXECUTION_API_SERVER_URL": f"{self.url}/execution/",
            "API__BASE_URL": self.url,
            "API_AUTH__JWT_SECRET": secrets.token_hex(64),
            **settings,
        }
        self._database = sqlalchemy.create_engine(settings["DATABASE__SQL_ALCHEMY_CONN"])
        self.env = {
            **{name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW")},
            **{f"AIRFLOW__{name}": value for name, value in settings.items()},
            **{f"AIRFLOW_CONN_{name.upper()}": json.dumps(fields) for name, fields in connections.items()},
            "AIRFLOW_HOME": str(home),
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        }
        home.mkdir(parents=True, exist_ok=True)

    def start(self, name: str, *arguments: str) -> subprocess.Popen[bytes]:
        """Start ``airflow ARGUMENTS``, with its output in NAME.log."""
        with (self.home / f"{name}.log").open("ab") as log:
            self.processes[name] = subprocess.Popen(
                [sys.executable, "-m", "airflow", *arguments],
                env=self.env,
                cwd=self.home,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        return self.processes[name]

    def migrate(self) -> None:
        if self.start("migrate", "db", "migrate").wait():
            raise RuntimeError((self.home / "migrate.log").read_text())

    def serve_api(self) -> None:
        api = self.start("api-server", "api-server", "--host", "127.0.0.1", "--port", str(self.port), "--workers", "1")
        while api.poll() is None and not self._is_listening():
            time.sleep(0.3)
        if api.poll() is not None:
            raise RuntimeError((self.home / "api-server.log").read_text())

    def serve(self) -> None:
        if AIRFLOW_3:
            self.start("dag-processor", "dag-processor")
            self.serve_api()
        self.start("scheduler", "scheduler", "--skip-serve-logs")
        self.start("triggerer", "triggerer", "--skip-serve-logs")

    def _is_listening(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def kill(self, name: str) -> None:
        """End a component and all its children at once, as a lost machine would."""
        process = self.processes.pop(name)
        if process.poll() is None:
            for each in [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    each.send_signal(signal.SIGKILL)
        process.wait()

    def stop(self) -> None:
        for name in list(self.processes):
            self.kill(name)
        self._database.dispose()

    def query(self, sql: str, **parameters: Any) -> list[Any]:
        with self._database.connect() as connection:
            return list(connection.execute(sqlalchemy.text(sql), parameters))

    @cached_property
    def _has_row_per_try(self) -> bool:
        """From Airflow 3.4, each try of a task keeps its own row and its own XCom."""
        return sqlalchemy.inspect(self._database).has_table("xcom_v2")

    @property
    def instances(self) -> str:
        """What follows FROM to read each task's latest try."""
        if not self._has_row_per_try:
            return "task_instance"
        return "(select *, region_index as map_index from task_instance where working_set) as task_instance"

    @property
    def xcom(self) -> str:
        """What follows FROM to read their XCom."""
        if not self._has_row_per_try:
            return "xcom"
        columns = "dag_id, run_id, task_id, map_index, key, value, timestamp"
        return f"(select {columns} from xcom_v2 join {self.instances} on task_instance.id = task_instance_id) as xcom"

    def tasks(self, dag_id: str) -> list[Task]:
        rows = self.query(
            f"select task_id, map_index, state, try_number, rendered_map_index from {self.instances}"
            " where dag_id = :dag_id order by task_id, map_index",
            dag_id=dag_id,
        )
        return [Task(*row) for row in rows]

    def results(self, dag_id: str) -> dict[tuple[str, int], dict[str, Any]]:
        """What the DAG's tests pushed to XCom, by task id and map index."""
        rows = self.query(
            f"select task_id, map_index, value from {self.xcom}"
            " where dag_id = :dag_id and key = 'cat_result' order by timestamp",
            dag_id=dag_id,
        )
        return {(task_id, index): _decoded(value) for task_id, index, value in rows}


def _decoded(value: Any) -> Any:
    while not isinstance(value, dict):  # Airflow's versions and databases store it in different wrappings.
        value = json.loads(value if isinstance(value, str) else bytes(value))
    return value

"""A real Airflow on PostgreSQL, whose DAGs stay paused until a test starts them."""

import json
import shutil
from contextlib import contextmanager

from demo.stack import Stack
from tests.support import ROOT, engines, eventually


class Airflow(Stack):
    def begin(self, dag_id):
        def is_parsed():
            assert self.query("select stacktrace from import_error") == []
            return self.query("select 1 from serialized_dag where dag_id = :dag_id", dag_id=dag_id)

        eventually(is_parsed, 240, 0.5)
        eventually(
            lambda: self.metadata.execute(f"update dag set is_paused = false where dag_id = '{dag_id}' returning 1")
        )

    def finish(self, dag_id):
        """The run's state."""
        ended = "select state from dag_run where dag_id = :dag_id and state in ('success', 'failed')"
        return eventually(lambda: self.query(ended, dag_id=dag_id), 400, 0.5)[0][0]

    def run(self, dag_id):
        self.begin(dag_id)
        return self.finish(dag_id)

    def states(self, dag_id):
        return {task.task_id + f"[{task.map_index}]" * (task.map_index >= 0): task.state for task in self.tasks(dag_id)}

    def wait_for(self, dag_id, task_id, state):
        eventually(lambda: self.states(dag_id).get(task_id) == state, 240, 0.2)

    def tries(self, dag_id, task_id):
        return [task.try_number for task in self.tasks(dag_id) if task.task_id == task_id]

    def result(self, dag_id, task_id, map_index=-1):
        return self.results(dag_id)[task_id, map_index]

    def log(self, dag_id, task_id="*"):
        """The text of every try's log, tracebacks included."""
        files = sorted(self.home.glob(f"logs/dag_id={dag_id}/*/task_id={task_id}/**/*.log*"))
        lines = [line for file in files for line in file.read_text(encoding="utf-8").split("\n")]
        return "\n".join(map(_as_text, lines))

    def everything_stored(self):
        tables = self.query("select tablename from pg_tables where schemaname = 'public' and tablename <> 'dag_code'")
        return "".join(str(self.query(f'select cast(t as text) from "{table}" t')) for (table,) in tables)


def _as_text(line):
    if not line.startswith('{"'):
        return line
    record = json.loads(line)
    return f"{record.pop('event')} {json.dumps(record, ensure_ascii=False)}"


@contextmanager
def running_airflow(home, connections, folders=(ROOT / "dags", ROOT / "tests/tasks/dags"), **settings):
    for folder in folders:
        shutil.copytree(folder, home / "dags", dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
    metadata = engines.Postgres()
    metadata.create()
    settings = {
        "DATABASE__SQL_ALCHEMY_CONN": f"postgresql+psycopg2://postgres@127.0.0.1/{metadata.database}",
        "CORE__EXECUTOR": "LocalExecutor",
        "CORE__DAGS_ARE_PAUSED_AT_CREATION": "true",
        "CORE__DAGBAG_IMPORT_TIMEOUT": "120",
        # A busy machine's API server is slow with its first request, and a task that asks twice is refused.
        "WORKERS__EXECUTION_API_TIMEOUT": "120",
        "COSMOS__ENABLE_TELEMETRY": "false",
        **settings,
    }
    airflow = Airflow(home, home / "dags", connections, **settings)
    airflow.metadata = metadata
    airflow.env |= {"SHOP_DATABASE": connections["postgres"]["schema"], "SHOP_PASSWORD": "from;the'environment"}
    airflow.env |= {"WITHHELD_OUTPUTS": str(home / "withheld"), "NET_OUTPUTS": str(home / "net")}
    for name, file in (("NIGHTS_HISTORY", "history.db"), ("DAYS_HISTORY", "days.db")):
        airflow.env[name] = json.dumps({"conn_type": "sqlite", "host": str(home / file)})
    try:
        airflow.migrate()
        airflow.serve()
        yield airflow
    finally:
        airflow.stop()
        metadata.drop()

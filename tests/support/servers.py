"""Servers that the tests start themselves, each on a free local port. Each yields an Airflow connection's fields.

MySQL and Trino are conda environments in the folder that CAT_TEST_SERVERS names: see `make servers`.
"""

import getpass
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from tests.support import eventually, unavailable

JAVA_OPTIONS = "-server\n-Xmx1G\n-XX:+UseSerialGC\n-XX:TieredStopAtLevel=1\n-Djdk.attach.allowAttachSelf=true\n"


def environment(name):
    folder = Path(os.environ.get("CAT_TEST_SERVERS", ".servers"), name).absolute()
    if not folder.is_dir():
        unavailable(f"Needs {name}. Run `make servers`, or set CAT_TEST_SERVERS to the folder that holds it.")
    return folder


def imported(module):
    try:
        return __import__(module)
    except ImportError as error:
        unavailable(f"Needs the package {module}: {error}")


@contextmanager
def place():
    """A folder and a free port."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory(prefix="cat-airflow-server-") as folder:
        yield Path(folder), port


@contextmanager
def running(command, folder, answer, env=None):
    """``answer`` raises until the server is ready."""

    def is_ready():
        assert process.poll() is None, (folder / "output").read_text()[-3000:]
        with suppress(Exception):
            answer()
            return True

    with (folder / "output").open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, env=env, start_new_session=True)
    try:
        eventually(is_ready, seconds=240, every=0.3)
        yield
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextmanager
def mysql(name):
    program, driver = environment(name) / "bin/mysqld", imported("MySQLdb")
    with place() as (folder, port):
        common = [program, "--no-defaults", f"--datadir={folder}/data", f"--user={getpass.getuser()}"]
        common += ["--innodb-flush-method=nosync", "--skip-log-bin", "--innodb-doublewrite=off"]
        subprocess.run([*common, "--initialize-insecure"], check=True, capture_output=True)
        listening = [f"--port={port}", "--bind-address=127.0.0.1", f"--socket={folder}/socket", "--mysqlx=off"]
        listening += ["--character-set-server=utf8mb4", "--collation-server=utf8mb4_0900_ai_ci"]

        def create():
            with closing(driver.connect(host="127.0.0.1", port=port, user="root")) as connection:
                connection.cursor().execute("create database test")

        with running([*common, *listening], folder, create):
            extra = {"charset": "utf8mb4"}
            yield {"conn_type": "mysql", **local(port), "login": "root", "schema": "test", "extra": extra}


@contextmanager
def trino():
    home, driver = environment("trino"), imported("trino")
    with place() as (folder, port):
        # Of its fifty connectors, it then loads two.
        (folder / "plugin").mkdir()
        (folder / "etc/catalog").mkdir(parents=True)
        for connector in ("memory", "tpch"):
            (folder / "plugin" / connector).symlink_to(home / "opt/trino-server/plugin" / connector)
            (folder / f"etc/catalog/{connector}.properties").write_text(f"connector.name={connector}\n")
        (folder / "etc/jvm.config").write_text(JAVA_OPTIONS)
        (folder / "etc/node.properties").write_text("node.environment=test\nnode.bind-ip=127.0.0.1\n")
        (folder / "etc/config.properties").write_text(
            f"http-server.http.port={port}\ndiscovery.uri=http://127.0.0.1:{port}\nnode.internal-address=127.0.0.1\n"
            f"plugin.dir={folder}/plugin\n"
        )

        def ask():
            with driver.dbapi.connect(host="127.0.0.1", port=port, user="tests", max_attempts=1) as connection:
                connection.cursor().execute("select count(*) from tpch.tiny.nation").fetchall()

        command = [
            home / "opt/trino-server/bin/launcher",
            "run",
            f"--etc-dir={folder}/etc",
            f"--data-dir={folder}/data",
        ]
        with running(command, folder, ask, {**os.environ, "PATH": f"{home}/bin:{os.environ['PATH']}"}):
            extra = {"catalog": "memory", "timezone": "Asia/Kathmandu"}
            yield {"conn_type": "trino", **local(port), "login": "tests", "schema": "default", "extra": extra}


@contextmanager
def clickhouse():
    """Embedded. Its tables last for as long as one client stays open."""
    imported("chdb")
    with closing(imported("clickhouse_connect").get_client(interface="chdb")):
        yield {"conn_type": "clickhouse", "extra": {"client_kwargs": {"interface": "chdb"}}}


@contextmanager
def pgbouncer(postgres, *, mode="transaction", ignoring="extra_float_digits", at_start="select"):
    """In front of the tests' own database. ``ignoring`` lists what a client may send that PostgreSQL would refuse."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    if not program:
        unavailable("Needs pgbouncer.")
    with place() as (folder, port):
        folder.chmod(0o755)
        (folder / "users").write_text(f'"{postgres.login}" ""\n')
        (folder / "pgbouncer.ini").write_text(
            f"[databases]\n{postgres.database} = host=127.0.0.1 port={postgres.port} connect_query='{at_start}'\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\npool_mode = {mode}\n"
            f"auth_type = trust\nauth_file = {folder}/users\nignore_startup_parameters = {ignoring}\n"
        )
        command = [program, *(["--user=nobody"] if os.getuid() == 0 else []), folder / "pgbouncer.ini"]
        with running(command, folder, lambda: socket.create_connection(("127.0.0.1", port)).close()):
            yield {**postgres.fields, "port": port}


@contextmanager
def replicated(delay):
    """A PostgreSQL, and a standby that replays each of its commits so many seconds late. Yields the fields of both."""
    programs = sorted(Path("/usr/lib/postgresql").glob("*/bin")) or [Path(shutil.which("initdb") or "none").parent]
    if not (programs[-1] / "pg_basebackup").exists():
        unavailable("Needs PostgreSQL's own programs, such as initdb.")
    as_user = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"] if os.getuid() == 0 else []
    driver = imported("psycopg")

    def run(program, *arguments):
        subprocess.run([*as_user, programs[-1] / program, *arguments], check=True, capture_output=True, cwd="/")

    def serving(folder, port, *more):
        settings = [f"port={port}", "listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off", *more]
        command = [*as_user, programs[-1] / "postgres", "-D", folder / "data", *(f"--{each}" for each in settings)]
        return running(command, folder, lambda: driver.connect(**local(port), user="postgres").close())

    with place() as (first, port), place() as (second, its_port):
        first.chmod(0o777)
        second.chmod(0o777)
        run("initdb", f"--pgdata={first}/data", "--username=postgres", "--auth=trust", "--no-sync", "--encoding=UTF8")
        with serving(first, port):
            source = ["--host=127.0.0.1", f"--port={port}", "--username=postgres", "--checkpoint=fast", "--no-sync"]
            run("pg_basebackup", f"--pgdata={second}/data", "--write-recovery-conf", *source)
            late = [f"recovery_min_apply_delay={delay * 1000:.0f}", "hot_standby_feedback=on"]
            with serving(second, its_port, *late):
                yield [{"conn_type": "postgres", **local(each), "login": "postgres"} for each in (port, its_port)]


def local(port):
    return {"host": "127.0.0.1", "port": port}

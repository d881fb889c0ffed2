"""The benchmark's tables, in databases of its own on the local servers."""

import shutil
import subprocess
from pathlib import Path

SOURCE, TARGET = "cat_airflow_bench_source", "cat_airflow_bench_target"
FOLDER = Path(__file__).parent.parent / ".bench"
CLICKHOUSE = FOLDER / "clickhouse"
PSQL = ["psql", "--host=127.0.0.1", "--username=postgres", "--quiet", "--no-psqlrc", "--set=ON_ERROR_STOP=1"]
MARIADB = ["mariadb", "--host=127.0.0.1", "--user=root", "--batch", "--quick", "--skip-column-names"]

NAMES = ("id", "customer", "quantity", "price", "weight", "status", "note", "day", "created", "paid")
SIX_NAMES = ("id", "customer", "price", "status", "note", "created")
_COLUMNS = """(
    id bigint primary key, customer integer, quantity integer, price decimal(12, 2), weight double precision,
    status varchar(12), note varchar(80), day date, created {timestamp}(6), paid boolean
)"""
_ROWS = """
    select i, nullif(i * 7919 % 100003 % 5000, 0), i % 17, i * 31 % 1000000 / 100.0, i * 13 % 99991 / 7.0::float8,
        (array['open', 'paid', 'shipped', 'refunded'])[i % 4 + 1], case when i % 10 > 0 then 'ref ' || md5(i::text) end,
        date '2020-01-01' + (i % 2000)::int, timestamp '2020-01-01' + i * interval '1.000137 s', i % 3 = 0
    from generate_series(1::bigint, {rows}) i
"""


def postgres(database: str, *commands: str) -> list[str]:
    return [*PSQL, f"--dbname={database}", *(f"--command={command}" for command in commands)]


def _run(command: list[str]) -> None:
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def _create(database: str, table: str, rows: int, *, order: str = "id", scale: int = 2, **changes: str) -> None:
    """``changes`` are SQL for some columns."""
    cells = ", ".join(changes.get(name, name) for name in NAMES)
    columns = _COLUMNS.format(timestamp="timestamp").replace("(12, 2)", f"({10 + scale}, {scale})")
    source = f"({_ROWS.format(rows=rows)}) t ({', '.join(NAMES)})"
    _run(
        postgres(
            database,
            f"create unlogged table {table} {columns}",
            f"insert into {table} select {cells} from {source} order by {order}",
            f"vacuum (freeze, analyze) {table}",
        )
    )


def _copy_to_duckdb(database: str) -> None:
    import duckdb

    dump = FOLDER / "dump.csv"
    _run(postgres(SOURCE, f"\\copy orders to '{dump}' csv"))
    columns = _COLUMNS.format(timestamp="timestamp").replace(" primary key", "").replace("(6)", "")
    with duckdb.connect(FOLDER / f"{database}.duckdb") as connection:
        connection.execute(f"create table orders {columns}; copy orders from '{dump}'")
        connection.execute("create table shuffled as from orders order by md5(id::text)")
        for name in ("orders.parquet", "orders.csv"):  # With a header, and true for t
            connection.execute(f"copy (from orders order by id) to '{FOLDER / name}'")
    dump.unlink()


def _copy_to_clickhouse() -> None:
    from chdb.session import Session

    dump = FOLDER / "orders.tsv"
    _run(postgres(SOURCE, f"\\copy orders to '{dump}'"))
    columns = """(
        id Int64, customer Nullable(Int32), quantity Int32, price Decimal(12, 2), weight Float64, status String,
        note Nullable(String), day Date, created DateTime64(6, 'UTC'), paid Bool
    )"""
    with Session(str(CLICKHOUSE)) as session:
        for table in ("orders", "copy_of_orders"):
            session.query(f"create table {table} {columns} engine = MergeTree order by id")
            session.query(f"insert into {table} from infile '{dump}' format TabSeparated")
    dump.unlink()


def build(rows: int, large: int) -> None:
    drop()
    FOLDER.mkdir(exist_ok=True)
    _run(postgres("postgres", f"create database {SOURCE}", f"create database {TARGET}"))
    for table in ("orders", "copy_of_orders"):
        _create(SOURCE, table, rows)
    for table, count in (("large", large), ("twofold", 2 * rows)) if large else ():
        _create(SOURCE, table, count)
    _create(TARGET, "orders", rows)
    _create(TARGET, "rescaled", rows, scale=4)
    _create(TARGET, "near", rows, scale=4, price="price + 0.001")
    _create(TARGET, "all_changed", rows, price="price * 100", created="created + interval '2 hours'")
    _create(TARGET, "fifty_changed", rows, quantity=f"quantity + (id % {rows // 50} = 0)::int")
    _create(TARGET, "first_changed", rows, quantity="quantity + (id = 1)::int")
    _create(TARGET, "percent_changed", rows, quantity="quantity + (id % 100 = 0)::int")
    moved = f"id + {rows} * (id % 8 = 1)::int"  # Each such row is one to insert, and one to delete.
    _create(TARGET, "half_changed", rows, id=moved, quantity="quantity + (id % 4 = 0)::int")
    six = f"create unlogged table six as select {', '.join(SIX_NAMES)} from orders order by id"
    _run(postgres(SOURCE, six, "alter table six add primary key (id)", "vacuum (freeze, analyze) six"))
    for table, key in (("unique_keys", "id"), ("one_key", "1::bigint")):
        some = f"select {key} as id, {', '.join(NAMES[1:])} from orders where id <= {rows // 10}"
        _run(postgres(SOURCE, f"create table {table} as {some}"))
        _run(postgres(SOURCE, f"create table {table}_reversed as {some} order by orders.id desc"))
        _run(postgres(SOURCE, f"update {table}_reversed set quantity = -1 where created < '2020-01-01 00:00:11'"))
    for database in (SOURCE, TARGET):
        _copy_to_duckdb(database)
    _copy_to_clickhouse()

    create = f"create database {TARGET}; create table {TARGET}.orders {_COLUMNS.format(timestamp='datetime')}"
    load = f"load data local infile '/dev/stdin' into table {TARGET}.orders; analyze table {TARGET}.orders"
    dump = "select id, customer, quantity, price, weight, status, note, day, created, paid::int from orders order by id"
    with subprocess.Popen(postgres(SOURCE, f"copy ({dump}) to stdout"), stdout=subprocess.PIPE) as source:
        command = [*MARIADB, "--local-infile", f"--execute={create}; {load}"]
        subprocess.run(command, stdin=source.stdout, stdout=subprocess.DEVNULL, check=True)
    six = f"create table six (primary key (id)) select {', '.join(SIX_NAMES)} from orders"
    damage = f"update six set price = price + 1 where id % {rows // 10} = {rows // 30}; analyze table six"
    _run([*MARIADB, f"--execute={six}; {damage}", TARGET])


def drop() -> None:
    quiet = "set client_min_messages = warning"
    _run(postgres("postgres", quiet, *(f"drop database if exists {name} (force)" for name in (SOURCE, TARGET))))
    _run([*MARIADB, f"--execute=drop database if exists {TARGET}"])
    for file in [*FOLDER.glob("*.duckdb"), *FOLDER.glob("orders.*"), *FOLDER.glob("*.sql")]:
        file.unlink()
    shutil.rmtree(CLICKHOUSE, ignore_errors=True)

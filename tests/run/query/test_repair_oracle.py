"""Scripts for generated schemas, run by the real clients: each makes its table equal and touches nothing else, or it
changes nothing. ``CAT_TEST_ROUNDS`` runs more of them, and ``CAT_TEST_SEED`` others."""

import json
import os
import random
from collections import Counter
from contextlib import closing, suppress
from dataclasses import dataclass, field

import pytest

from cat_airflow import run_suite
from tests.support import engines
from tests.support.clients import run_script

ROUNDS, FIRST_SEED = int(os.environ.get("CAT_TEST_ROUNDS", "8")), int(os.environ.get("CAT_TEST_SEED", "0"))
WORDS = ["ab", "AB", "Ab", "cd", "CD", "é", "e", "ef", "gh", "x y", "ij", "kl"]
TEXTS = [
    "",
    " ",
    "a ",
    "'",
    "\\",
    "a\u2028b\x85",
    "".join(map(chr, range(1, 32))),
    "$cat$ ${x} &y; :v",
    "🌳",
    "\n.\n/\n",
]
NUMBERS = [0, -1, 1.5, 0.1, 19.99, 2.25, 1234.125]
TIMES = ["2025-03-04 10:00:00", "2025-03-04 10:00:00.125", "1999-12-31 23:59:59.999999", "2025-03-30 00:00:00"]
#: A type in the source, one in the copy that holds less, and values.
ODD_COLUMNS = {
    "postgres": [
        ("text", "char(40)", TEXTS),
        ("numeric(12, 4)", "numeric(12, 1)", NUMBERS),
        ("float8", "real", [*NUMBERS, 1e-300, 0.1 + 0.2, "NaN"]),
        ("timestamp", "timestamp(0)", TIMES),
        ("timestamptz", "date", TIMES),
        ("xml", "xml", ["<a/>", "<a>\n;</a>"]),
        ("point", "point", ["(1,2)", "(0.1,-3)"]),
        ("interval", "interval(0)", ["1 month", "30 days", "1.5 seconds"]),
        ("numeric[]", "numeric(5, 1)[]", ["{1.25,NULL}", "{}", "{{1},{2}}"]),
        ("jsonb", "jsonb", ['{"a": "x;\\n"}', "[1.5]"]),
    ],
    "mysql": [
        ("text collate utf8mb4_bin", "char(40)", [*TEXTS, "\0"]),
        ("decimal(12, 4)", "decimal(12, 1)", NUMBERS),
        ("double", "double(10, 1)", [*NUMBERS, 0.1 + 0.2]),
        ("datetime(6)", "datetime", TIMES),
        ("varchar(9)", "enum('ab', 'cd')", ["ab", "AB", "cd", "1"]),
        ("varbinary(4)", "binary(4)", [b"\xff", b"\0\0\0\0", b"a'\\;"]),
        ("time(3)", "time", ["10:00:00", "-100:00:00.5"]),
    ],
    "sqlite": [
        ("text", "text collate nocase", [*TEXTS, "A ", ";\n" * 1500]),
        ("real", "real", [*NUMBERS, 1e-300, 0.1 + 0.2, 7.038531e-26, 1.7976931348623157e308, 2.0**60]),
        ("", "", [1, "one", b"1", 1.5, 2**63 - 1]),
        ("integer", "real", [1, 2**53 + 1, -(2**63)]),
    ],
    "duckdb": [
        ("varchar", "varchar", [*TEXTS, "\0"]),
        ("decimal(12, 4)", "decimal(12, 1)", NUMBERS),
        ("double", "float", [*NUMBERS, 0.1 + 0.2]),
        ("timestamp", "timestamp_s", TIMES),
        ("decimal(9, 2)[]", "decimal(9, 1)[]", ["[1.25, NULL]", "[]"]),
    ],
}
WORD_TYPES = {
    "postgres": ["varchar(9)", "varchar(9) collate loose"],
    "mysql": ["varchar(9) collate utf8mb4_bin", "varchar(9) collate utf8mb4_general_ci"],
    "sqlite": ["text", "text collate nocase"],
    "duckdb": ["varchar"],
}
TRIGGERS = {
    "postgres": "create trigger {0}_{1} after {1} on {0} for each row execute function note()",
    "mysql": "create trigger {0}_{1} after {1} on {0} for each row insert into notes values (1)",
    "sqlite": "create trigger {0}_{1} after {1} on {0} begin insert into notes values (1); end",
}
POSTGRES_EXTRAS = [
    "create collation loose (provider = icu, locale = 'und-u-ks-level1', deterministic = false)",
    "create function note() returns trigger as 'begin insert into notes values (1); return null; end' language plpgsql",
]


@dataclass
class Table:
    name: str
    #: By column: its type in the source, its type in the copy, and its values.
    columns: dict = field(default_factory=dict)
    constraints: list = field(default_factory=list)
    generated: str = ""
    #: A constraint that only the copy has.
    check: str = ""

    def create(self, side):
        parts = [f"{name} {types[side]}" for name, types in self.columns.items()]
        parts += filter(None, [self.generated, *self.constraints, self.check * side])
        return f"create table {self.name} ({', '.join(parts)})"


class Schema:
    def __init__(self, name, chance):
        self.name, self.chance, self.tables = name, chance, []
        #: Whether something may rightly keep a script from being written, and from being committed.
        self.may_refuse = self.may_fail = False
        for at in range(chance.randint(1, 3)):
            self.tables.append(self._table(f"t{at}"))

    def _happens(self, share, *, refuses=False):
        happens = self.chance.random() < share
        self.may_refuse |= happens and refuses
        return happens

    def _key_type(self):
        if self._happens(0.5):
            return "integer", list(range(1, 11))
        return self.chance.choice(WORD_TYPES[self.name]), WORDS

    def _table(self, name):
        table, chance = Table(name), self.chance
        for column, constraint in (("id", "primary key (id)"), ("u", "unique (u)")):
            type_name, values = self._key_type()
            is_null = column == "u" and self._happens(0.5)
            table.columns[column] = (*[type_name + " not null" * (not is_null)] * 2, values + [None] * is_null)
            table.constraints.append(constraint)
        for at, parent in enumerate([*self.tables, table]):
            if self._happens(0.65):
                self._refer(table, f"p{at}", parent)
        for at, (wide, narrow, values) in enumerate(chance.sample(ODD_COLUMNS[self.name], 2)):
            table.columns[f"v{at}"] = wide, narrow if self._happens(0.1, refuses=True) else wide, [*values, None]
        if self.tables and self._happens(0.25, refuses=True):
            self._refer_by_two_columns(table, self.tables[-1])
        table.columns["n"] = "integer", "integer", [1, 2, 3, 4]
        if self._happens(0.2):
            table.generated = (
                f"g integer generated always as (n * 2) {'virtual' if self.name == 'duckdb' else 'stored'}"
            )
        if self._happens(0.12):
            table.check, self.may_fail = "check (n <> 4)", True
        return table

    def _refer(self, table, column, parent):
        to = "u" if self._happens(0.15, refuses=True) else "id"
        type_name, _, values = parent.columns[to]
        type_name = type_name.removesuffix(" not null")
        is_required = parent is not table and self._happens(0.3)
        table.columns[column] = (*[type_name + " not null" * is_required] * 2, values + [None] * 3 * (not is_required))
        actions = ["no action", "restrict", "cascade", "cascade", *["set null"] * (not is_required)]
        rules = "".join(f" on {verb} {self.chance.choice(actions)}" for verb in ("delete", "update"))
        self.may_refuse |= self.name == "duckdb" or (self.name == "postgres" and "loose" in type_name)
        table.constraints.append(
            f"foreign key ({column}) references {parent.name} ({to}){rules * (self.name != 'duckdb')}"
        )

    def _refer_by_two_columns(self, table, parent):
        type_name, _, values = parent.columns["id"]
        table.columns["a"] = (*[type_name.removesuffix(" not null")] * 2, values + [None] * 9)
        table.columns["b"] = parent.columns["n"]
        parent.constraints.append("unique (n, id)")
        rules = " on delete cascade on update cascade" * (self.name != "duckdb")
        table.constraints.append(f"foreign key (b, a) references {parent.name} (n, id){rules}")

    def random_statement(self, table):
        def value(column):
            return self.chance.choice(table.columns[column][2])

        mark, names = "%s" if self.name in ("postgres", "mysql") else "?", list(table.columns)
        verb = self.chance.choice(["insert"] * 6 + ["update"] * 5 + ["delete"])
        if verb == "insert":
            marks = ", ".join([mark] * len(names))
            return f"insert into {table.name} ({', '.join(names)}) values ({marks})", list(map(value, names))
        if verb == "delete":
            return f"delete from {table.name} where id = {mark}", [value("id")]
        column = self.chance.choice(names)
        return f"update {table.name} set {column} = {mark} where id = {mark}", [value(column), value("id")]

    def fill(self, source, copy):
        """Both get some statements alike, and then some of their own. One that a constraint refuses is left out."""
        shared = [self.random_statement(table) for table in self.tables for _ in range(self.chance.choice([0, 40]))]
        for side, database in enumerate((source, copy)):
            database.execute("create table notes (n integer)", *(table.create(side) for table in self.tables))
            own = [self.random_statement(table) for table in self.tables for _ in range(30)]
            with closing(database.connect()) as connection:
                cursor = connection.cursor()
                cursor.execute("pragma foreign_keys = on" if self.name == "sqlite" else "select 1")
                for sql, values in shared + own:
                    with suppress(Exception):
                        cursor.execute(sql, [self._as_parameter(each) for each in values])
        if self.name in TRIGGERS and self._happens(0.08, refuses=True):
            verb = self.chance.choice(["insert", "update", "delete"])
            copy.execute(TRIGGERS[self.name].format(self.chance.choice(self.tables).name, verb))

    def _as_parameter(self, value):
        return str(value) if self.name == "postgres" and value is not None else value

    def compared(self):
        """The last table may be left out, to stand by."""
        names = [table.name for table in self.tables]
        return names[:-1] if len(names) > 1 and self._happens(0.2, refuses=True) else names

    def drop(self, database):
        database.execute(*(f"drop table if exists {each.name}" for each in reversed([Table("notes"), *self.tables])))


def plain(value):
    """A value in a form that is the same in a wide type and in a narrow one."""
    if isinstance(value, list):
        return tuple(map(plain, value))
    if hasattr(value, "isoformat"):
        return value.isoformat().removesuffix("+00:00").removesuffix("T00:00:00")
    if hasattr(value, "normalize"):
        return float(value)
    return json.dumps(value) if isinstance(value, dict) else value


def contents(database, schema):
    found = {"notes": Counter(database.execute("select * from notes"))}
    for table in schema.tables:
        cells = [as_read(database.name, name, types[1]) for name, types in table.columns.items()]
        cells += ["g"] * bool(table.generated)
        settings = ["set timezone = 'UTC'"] * (database.name == "postgres")
        rows = database.execute(*settings, f"select {', '.join(cells)} from {table.name}")
        found[table.name] = Counter(tuple(map(plain, row)) for row in rows)
    return found


def as_read(engine, column, type_name):
    if engine == "postgres" and type_name.startswith(("char(", "real", "float8", "interval")):
        return f"{column}::text"
    return f"{column}::varchar::double" if engine == "duckdb" and type_name == "float" else column


@pytest.fixture
def databases(engine, tmp_path, connect):
    pair = []
    for conn_id in ("source", "copy"):
        is_a_file = isinstance(engine, engines.Embedded)
        database = type(engine)(tmp_path / f"{conn_id}.db") if is_a_file else type(engine)()
        database.create()
        database.execute(*(POSTGRES_EXTRAS if engine.name == "postgres" else ["select 1"]))
        connect(conn_id, **database.fields)
        pair.append(database)
    yield pair
    for database in pair:
        database.drop()


def play(schema, source, copy, folder):
    """Yields what became of each table that differed."""
    chance, names = schema.chance, schema.compared()
    entry = {"Name": "all", "First data source": "source", "Second data source": "copy", "Tables": names}
    (folder / "all.cat.yaml").write_text(json.dumps({"Reconcile": [entry | {"Repair path": str(folder / "m.sql")}]}))
    results = dict(zip(names, run_suite(folder / "all.cat.yaml"), strict=True))
    wanted, as_tested = contents(source, schema), contents(copy, schema)
    for name in chance.sample(names, len(names)):
        result, script = results[name], folder / f"m.{name}.sql"
        if result.verdict == "Error":
            assert "Repair path is refused" in result.message and not script.exists(), result.message
            assert schema.may_refuse, result.message
            yield "refused"
            continue
        before, strictly = contents(copy, schema), chance.random() < 0.5
        errors = run_script(copy, script, strictly=strictly)
        after, story = contents(copy, schema), f"{errors}\n{script.read_text()[:9000]}"
        if errors:
            assert after == before, story
            assert schema.may_fail or before != as_tested, story
            yield "undone"
            continue
        assert after[name] == wanted[name], story
        for other, rows in after.items():
            is_said_to_be_mended = any(other in hint for hint in result.hints if "also mends" in hint)
            assert rows == (wanted if other == name or is_said_to_be_mended else before)[other], story
        assert (run_script(copy, script, strictly=strictly), contents(copy, schema)) == ("", after), story
        yield "mended" if result.verdict == "Failed" else "equal"


@pytest.mark.slow
def test_a_script_mends_its_table_or_changes_nothing(databases, tmp_path):
    outcomes = Counter()
    for seed in range(FIRST_SEED, FIRST_SEED + ROUNDS):
        schema = Schema(databases[0].name, random.Random(seed))
        schema.fill(*databases)
        try:
            outcomes.update(play(schema, *databases, tmp_path))
        except AssertionError as error:
            error.add_note("\n".join([f"CAT_TEST_SEED={seed}", *(table.create(1) for table in schema.tables)]))
            raise
        for database in databases:
            schema.drop(database)
    print(dict(outcomes))
    assert outcomes["mended"]

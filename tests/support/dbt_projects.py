"""A random dbt project, with rows for it, and with what breaks them once it is compiled."""

import random

#: Each has a twin in the other letter case, with other rows. A project's quoting decides which of them it means.
TABLES = {"orders": "Orders", "copied": "Copied", "shops": "Shops"}
ZONES = ["UTC", "America/Denver", "Asia/Tokyo", "Pacific/Kiritimati", "Etc/GMT+11"]
#: The values of each column. The first ones are those of the clean rows.
COLUMNS = {
    "id int": ["{n}", "1", "null"],
    "shop int": ["{n} % 3 + 1", "9", "null"],
    "zip text": ["'a'", "'b'", "null", "' '"],
    '"Zip" text': ["'b'", "null", "'%my_var%'"],
    "note text": ["'ok'", "'%my_var%'", "'{{{{x}}}}'", "'o''clock'", "'100%'"],
    "total numeric": ["{n}", "-1", "null", "1000.004"],
    "weight real": ["0.5", "0.1"],
    "seen timestamp": ["localtimestamp - interval '20 minutes'", "null"],
    "loaded timestamptz": ["now() - interval '20 minutes'", "null"],
    "day date": ["date '2025-01-01' + {n}", "date '2025-02-01'", "null"],
}
NAMES = ["id", "shop", "zip", "Zip", '"Zip"', "ZIP", '"zip"', '"ZIP"', "note", "TOTAL"]
WHERES = [
    "id > 2",
    "shop = 1 or shop = 9",
    "note <> '%my_var%'",
    "note like '%my_var%'",
    "id < 0",
    "true order by id limit 4",
]
BY_A_VARIABLE = "id > {{ var('most') }}"
CHANGES = [
    "update {} set seen = seen - interval '5 hours'",
    "update {} set loaded = loaded - interval '5 hours'",
    "update {} set loaded = loaded - interval '3 days', seen = seen - interval '3 days'",
    "update {} set weight = 0.1",
    "update {} set total = total + 0.001",
    "delete from {} where id = 3",
    "alter table {} alter weight type double precision using weight::text::double precision",
    "alter table {} alter id type bigint",
    "alter table {} drop column note",
    "alter table {} add column extra int",
]
MACROS = """
    {% test positive(model, column_name) %} select * from {{ model }} where {{ column_name }} <= 0 {% endtest %}
    {% test stand_in(model) %}
        {% if flags.WHICH == 'test' %} select * from {{ model }} where id is null
        {% else %} select 1 where false /* {{ model }} */ {% endif %}
    {% endtest %}
    {% macro rows_of(model) %}
        {{ return(run_query('select count(*) from ' ~ model).rows[0][0] if execute else 0) }}
    {% endmacro %}
    {% test unchanged(model) %} select 1 from {{ model }} where {{ rows_of(model) }} <> 6 {% endtest %}
"""


class RandomProject:
    def __init__(self, seed, packages):
        self.chance = random.Random(seed)
        self.pick = self.chance.choice
        self.zone = ZONES[seed % len(ZONES)]
        self._kinds = [self._built_in, self._built_in, self._own]
        self._kinds += [self._of_utils, self._of_utils, self._of_expectations, self._of_expectations] * packages
        #: The tests that nothing but dbt can run.
        self.only_for_dbt = set()

    def clean(self):
        for name in (*TABLES, *TABLES.values()):
            yield f'create table "{name}" ({", ".join(COLUMNS)})'
            yield from (self._insert(name, number, 0) for number in range(1, 7))

    def broken(self):
        for names in TABLES.items():
            changes = self.chance.sample(CHANGES, self.pick([1, 2, 3]))
            for name in names:
                yield from (self._insert(name, number, 0.3) for number in range(7, self.pick([7, 7, 9, 12])))
                # dbt reads the columns of a table by its name as it is spelled, so the twins must keep the same.
                own = [change for change in changes if change.startswith("alter") or self.chance.random() < 0.7]
                yield from (change.format(f'"{name}"') for change in own)

    def _insert(self, table, number, odd):
        cells = [self.pick(values) if self.chance.random() < odd else values[0] for values in COLUMNS.values()]
        return f'insert into "{table}" values ({", ".join(cells).format(n=number)})'

    def files(self, tests):
        quoting = {part: self.pick([True, False]) for part in ("database", "schema", "identifier")}
        project = {
            "name": "shop",
            "profile": "shop",
            "quoting": quoting,
            "vars": {"most": 8, "dbt_date:time_zone": self.zone},
        }
        files = {
            "dbt_project.yml": project | {"flags": {"send_anonymous_usage_stats": False}},
            "macros/own.sql": MACROS,
        }
        models = [{"name": name, "data_tests": []} for name in TABLES]
        sources = [self._source(f"{name}_{at}", name) for name in TABLES for at in range(3)]
        for name, twin in TABLES.items():
            files[f"models/{name}.sql"] = f"{{{{ config(alias='{self.pick([name, twin])}') }}}} select 1"
        for number in range(tests):
            if number % 12:
                self.pick([*models, *models, *sources[::3]])["data_tests"].append(self._generic(f"t{number}"))
            else:
                files[f"tests/t{number}.sql"] = self._singular(f"t{number}")
        return files | {
            "models/schema.yml": {"models": models, "sources": [{"name": "raw", "schema": "public", "tables": sources}]}
        }

    def _source(self, name, table):
        limits = {
            "warn_after": {"count": 2, "period": "hour"},
            "error_after": {"count": self.pick([4, 30]), "period": "hour"},
        }
        freshness = dict(self.chance.sample(sorted(limits.items()), self.pick([1, 2])))
        freshness |= self.pick([{}, {}, {"filter": "id < 4"}, {"filter": "id < 0"}])
        column = self.pick(["seen", "loaded", "LOADED", "seen::timestamptz"])
        newest = self.pick(
            [{"loaded_at_field": column}, {"loaded_at_query": f"select max({column}) from {{{{ this }}}}"}]
        )
        source = {"name": name, "identifier": self.pick([table, TABLES[table]]), "data_tests": []}
        return source | {
            "quoting": {"identifier": self.pick([True, False])},
            "config": {"freshness": freshness, **newest},
        }

    def _singular(self, name):
        table = f"{{{{ ref('{self.pick(list(TABLES))}') }}}}"
        if self.chance.random() < 0.25:
            self.only_for_dbt.add(name)
            return f"select 1 from {table} where {{{{ rows_of({table[3:-3]}) }}}} <> 6"
        return f"select * from {table} where {self.pick([*WHERES[:5], 'total < 0', BY_A_VARIABLE])}"

    def _generic(self, name):
        config = self.pick([{}, {}, {}, {"severity": "warn"}, {"store_failures": True}])
        config |= self.pick([{}, {}, {"where": self.pick(WHERES)}])
        config |= self.pick(
            [{}] * 8
            + [
                {"error_if": ">1"},
                {"error_if": ">3", "warn_if": ">1"},
                {"error_if": "=2"},
                {"limit": 1, "error_if": ">1"},
            ]
        )
        kind, arguments, needs = self.pick(self._kinds)(config)
        if needs == "dbt":
            self.only_for_dbt.add(name)
        elif needs == "table":  # dbt cannot look up the columns of a subquery, and we count no failures of these.
            config = {key: value for key, value in config.items() if key == "severity"}
        return {kind: {"name": name, "arguments": arguments, "config": config}}

    def _other(self, subqueries=True):
        name = self.pick(list(TABLES))
        plain = [f"ref('{name}')", f"{{{{ ref('{name}') }}}}", f"source('raw', '{name}_0')"]
        return self.pick(plain + [f"(select * from {{{{ ref('{name}') }}}} where id > 1) some_rows"] * 2 * subqueries)

    def _built_in(self, config):
        column = {"column_name": self.pick([*NAMES, "id + shop", *["dbt_subquery.zip"] * ("where" in config)])}
        values = self.chance.sample(["a", "b", "ok", "%my_var%", "100%", "o''clock", "%MY_VAR%", ""], 4)
        refers = {"column_name": self.pick(["shop", "ID"]), "field": self.pick(["id", "Shop"]), "to": self._other()}
        return self.pick(
            [
                ("not_null", column, ""),
                ("unique", column, ""),
                ("accepted_values", {"column_name": self.pick(["zip", "Zip", '"Zip"', "note"]), "values": values}, ""),
                (
                    "accepted_values",
                    {"column_name": "shop", "values": [1, 2, 3], "quote": self.pick([True, False])},
                    "",
                ),
                ("relationships", refers, ""),
                (
                    "relationships",
                    {"column_name": '"Zip"', "field": self.pick(["Zip", '"Zip"']), "to": self._other()},
                    "",
                ),
            ]
        )

    def _own(self, config):
        positive = ("positive", {"column_name": "total"}, "")
        return self.pick([positive, positive, ("stand_in", {}, "dbt"), ("unchanged", {}, "dbt")])

    def _of_utils(self, config):
        expressions = ["total > 0", "note <> '%my_var%'", "Zip = 'a'", "id <= (select {{ var('most') }})"]
        expressions += ["dbt_subquery.total > 0", "exists (select 1 from shops s where s.id = dbt_subquery.shop)"]
        recency = {"field": self.pick(["seen", "loaded"]), "datepart": "hour", "interval": self.pick([1, 3, 9])}
        compared = self.pick([["id"], ["weight"], ["id", "Zip"], ['"Zip"', "total"]])
        columns = self.pick(
            [{}, {"exclude_columns": ["seen", "LOADED"]}, {"exclude_columns": ["seen", "loaded", "note", "extra"]}]
        )
        refers = {
            "column_name": "shop",
            "field": "id",
            "to": self._other(),
            "to_condition": self.pick(["1=1", "id > 1"]),
        }
        kind, arguments, needs = self.pick(
            [
                ("expression_is_true", {"expression": self.pick(expressions)}, ""),
                ("accepted_range", {"column_name": "total", "min_value": 0, "max_value": self.pick([7, 2000])}, ""),
                ("not_empty_string", {"column_name": self.pick(["zip", "Zip"])}, ""),
                (
                    "unique_combination_of_columns",
                    {"combination_of_columns": ["id", "Zip"], "quote_columns": self.pick([True, False])},
                    "",
                ),
                ("relationships_where", refers, ""),
                ("recency", recency, ""),
                ("recency", recency | {"datepart": "day", "interval": 1}, ""),
                ("equality", {"compare_model": self._other(), "compare_columns": compared}, "table"),
                (
                    "equality",
                    {"compare_model": self._other(False), **columns, **self.pick([{}, {"precision": 2}])},
                    "table",
                ),
                ("equal_rowcount", {"compare_model": self._other()}, "table"),
                ("at_least_one", {"column_name": "zip"}, ""),
            ]
        )
        return f"dbt_utils.{kind}", arguments, needs

    def _of_expectations(self, config):
        every = [column.split()[0].strip('"') for column in COLUMNS]
        some = self.chance.sample(["ID", "note", "extra", "Total"], 2)
        types = self.chance.sample(["integer", "bigint", "real", "double precision", "text"], 2)
        typed = {"column_name": self.pick(["id", "weight"])}
        counts = {"compare_model": self._other(), **self.pick([{}, {"row_condition": "id < 7"}])}
        kind, arguments, needs = self.pick(
            [
                ("column_to_exist", {"column_name": some[0], **self.pick([{}, {"column_index": 6}])}, "table"),
                ("table_columns_to_contain_set", {"column_list": some}, "table"),
                ("table_columns_to_not_contain_set", {"column_list": some[:1], "transform": "lower"}, "table"),
                ("table_columns_to_match_set", {"column_list": every[::-1]}, "table"),
                (
                    "table_columns_to_match_ordered_list",
                    {"column_list": self.pick([every, every, every[::-1]])},
                    "table",
                ),
                ("table_column_count_to_equal", {"value": 10}, "table"),
                ("table_column_count_to_be_between", {self.pick(["min_value", "max_value"]): 10}, "table"),
                ("table_column_count_to_equal_other_table", {"compare_model": self._other(False)}, "table"),
                ("column_values_to_be_of_type", typed | {"column_type": types[0]}, "table"),
                ("column_values_to_be_in_type_list", typed | {"column_type_list": types}, "table"),
                ("row_values_to_have_data_for_every_n_datepart", {"date_col": "day"}, "table"),
                (
                    "row_values_to_have_data_for_every_n_datepart",
                    {"date_col": "day", "test_end_date": "2025-01-07"},
                    "dbt",
                ),
                ("table_row_count_to_equal_other_table", counts, ""),
                (
                    "column_values_to_be_between",
                    {"column_name": "total", "min_value": 0, "row_condition": "id > 1"},
                    "",
                ),
                ("column_values_to_match_regex", {"column_name": "zip", "regex": "^[ab]$"}, ""),
                ("row_values_to_have_recent_data", {"column_name": "loaded", "datepart": "day", "interval": 2}, ""),
                ("compound_columns_to_be_unique", {"column_list": ["id", "Zip"]}, ""),
            ]
        )
        if kind.startswith("row_values_to_have_data"):  # dbt cannot compile it for no rows.
            config.pop("where", None)
        return f"dbt_expectations.expect_{kind}", arguments, needs

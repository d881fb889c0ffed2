"""Random tables, and random checks of them as Soda and Great Expectations write them."""

from random import Random

from cat_airflow.loaders.formats.soda.value_formats import FORMATS

COLUMNS = "id integer, n integer, k integer, price numeric(6, 2), ratio double precision, code varchar(40), note text"
COLUMNS += ", day date, seen timestamp, flag boolean, unset integer"
NAMES = [column.split()[0] for column in COLUMNS.replace(", 2)", ")").split(", ")]
CODES = ["a", "A", "ab", "ab ", "N/A", "", "x%Y%z", "{{ b }}", "é1", "12"]
NOTES = ["12", "-0,5", " + 7 ", ".5 %", "1,000.5 EUR", "31/12/2030", "2030-12-31T23:59Z", "9:5", "13:05:59", "a@b.cz"]
NOTES += ["10.0.0.1", "fe80::1", "555-1234", "4111 1111 1111 1111", "0a1b2c3d-0000-4000-8000-00000000beef", "no", "0"]
PATTERNS = ["a", "^a", "b$", "^[a-z]+$", r"\d", r"^\w+$", "(?i)^A", "^.{2}$", "a|1", "%Y%"]
DAYS = ["2030-01-01", "2030-01-02", "2030-01-03"]
NUMBERS = ["n", "k", "price", "ratio", "unset"]
VARIABLES = {"NOW": "2030-01-04T06:00:00+00:00", "two": "2", "letter": "a"}
PARAMETERS = {"two": 2, "most": 0.7, "letters": ["a", "ab", "A"], "start": "^a"}


class RandomChecks:
    """The tables are of some rows, of a few, of one and of none."""

    def __init__(self, seed):
        self.random = Random(seed)
        self.pick = self.random.choice
        self.sizes = {"many": self.pick([12, 20, 30]), "few": self.pick([3, 4, 6]), "single": 1, "bare": 0}

    def fill(self, engine):
        for table, size in self.sizes.items():
            engine.execute(f"drop table if exists {table}", f"create table {table} ({COLUMNS})")
            rows = [", ".join(map(engine.literal, [at, *self._row(), None])) for at in range(size)]
            if rows:
                engine.execute(f"insert into {table} values ({'), ('.join(rows)})")

    def _row(self):
        choices = [range(-1, 5), range(4), [0.1, 0.25, 1, 2.5], [0.1, 0.5, 2, 3], CODES, NOTES, DAYS]
        choices += [[f"{day} {hour}:00:00" for day in DAYS for hour in ("00", "12")], ["0", "1"]]
        return [None if self.random.random() < 0.15 else self.pick(each) for each in choices]

    def table(self):
        return self.pick(["many"] * 4 + ["few"] * 3 + ["single", "bare"])

    def some(self, values, most=4):
        return self.random.sample(list(values), self.random.randint(1, most))

    def maybe(self, chance, settings):
        return settings if self.random.random() < chance else {}


class RandomSoda(RandomChecks):
    def file(self, name):
        """The sections of a file with one check."""
        table, kinds = self.table(), [self._counted] * 6 + [self._numeric] * 4 + [self._own] * 2
        line, settings = self.pick([*kinds, self._schema, self._freshness, self._of_two_tables])(table)
        check = {line: settings | {"name": name}}
        if self.random.random() < 0.2 and "exist in" not in line:  # Soda would not know whose k the filter means.
            return {f"filter {table} [part]": {"where": "k >= ${two}"}, f"checks for {table} [part]": [check]}
        if self.random.random() < 0.1:
            return {
                f"for each dataset {name}": {"datasets": [table[:-1] + self.pick(["%", table[-1]])], "checks": [check]}
            }
        return {f"checks for {table}": [check]}

    def configurations(self):
        return {"configurations for few": {"missing values for code": ["N/A"], "valid max for n": 3}}

    def _limited(self, metric, settings, numbers):
        variable = 2 if metric == "failed rows" else "${two}"  # Soda takes none there.

        def threshold():
            low, high = sorted([self.pick(numbers), self.pick(numbers)])
            ranges = [f"between {low} and {high}", f"not between {low} and {high}", f"between ({low} and {high})"]
            sign = self.pick(["<", "<=", "=", "!=", ">", ">="])
            return self.pick([*ranges, *[f"{sign} {self.pick([low, high, variable])}"] * 5, "= 0", "> 0"])

        if metric != "failed rows" and self.random.random() < 0.6:
            return f"{metric} {threshold()}", settings
        outcomes = self.some(["warn", "fail"], 2)
        return metric, settings | {outcome: f"when {threshold()}" for outcome in outcomes}

    def _filter(self):
        return self.maybe(0.3, {"filter": self.pick(["n > 0", "code = '${letter}'", "code like '%Y%'", "n > 99"])})

    def _validity(self, column):
        if column == "note":
            return {f"{self.pick(['valid', 'invalid', 'missing'])} format": self.pick(list(FORMATS))}
        if column == "code":
            choices = {
                f"{kind} values": self.some([*CODES[:7], "${letter}"]) for kind in ("valid", "invalid", "missing")
            }
            choices |= {f"{kind} regex": self.pick(PATTERNS) for kind in ("valid", "invalid", "missing")}
            choices |= {"valid length": 2, "valid min length": 1, "valid max length": 2}
        else:
            choices = {f"{kind} values": self.some([0, 1, 2, 0.1, 2.5]) for kind in ("valid", "invalid", "missing")}
            choices |= {"valid min": self.pick([0, 0.1, 1]), "valid max": self.pick([1, 2.5, 3])}
        return {key: choices[key] for key in self.some(choices, 3)} | self.maybe(0.15, {"include null": True})

    def _counted(self, table):
        kind, unit = self.pick(["missing", "invalid", "invalid", "duplicate"]), self.pick(["count", "count", "percent"])
        column, settings = self.pick([*NUMBERS, "code", "code", "code", "note", "note"]), self._filter()
        if kind == "duplicate":
            column = ", ".join(self.some(["n", "k", "code", "day", "id"], 2))
        elif kind == "invalid" or self.random.random() < 0.5:
            settings |= self._validity(column)
        numbers = [0, 1, 2, 3, 5] if unit == "count" else [0, 10, 16.67, 25, 33.33, 50, 100]
        return self._limited(f"{kind}_{unit}({column})", settings, numbers)

    def _numeric(self, table):
        column = self.pick(NUMBERS)
        names = ["min", "max", "avg", "sum", "stddev", "stddev_pop", "variance", "var_pop", "valid_count"]
        metrics = [f"{name}({column})" for name in names] + [f"percentile({column}, {self.pick([0, 0.3, 0.5, 1])})"] * 2
        metrics += ["row_count", "row_count", "min_length(code)", "avg_length(code)", "max_length(code)"]
        metric = self.pick(metrics)
        settings = self._filter() | (self.maybe(0.3, self._validity(column)) if f"({column}" in metric else {})
        if "filter" in settings:  # Soda would lose it, for want of brackets.
            settings.pop("include null", None)
        return self._limited(metric, settings, [-1, 0, 0.1, 1, 1.5, 2, 3, 12])

    def _own(self, table):
        rows = self.pick([{"fail condition": "n > k or n < 0"}, {"fail query": f"select * from {table} where n = 4;"}])
        return self.pick(
            [
                ("failed rows", rows),
                self._limited("failed rows", rows, [0, 1, 3]),
                self._limited("spread", {"spread expression": "max(n) - min(k)"}, [0, 2, 4]),
                self._limited("top", {"top query": f"select max(n) from {table} where k < ${{two}}"}, [0, 2, 4]),
            ]
        )

    def _schema(self, table):
        types = {"n": "integer", "k": "int4", "code": "text", "note": "varchar", "ratio": "decimal", "price": "numeric"}
        types |= {"seen": "timestamp", "day": "DATE", "lost": "date"}
        choices = {
            "when required column missing": self.some([*NAMES, "ID", "lost"], 3),
            "when forbidden column present": self.some(["pri", "%ice", "ice", "lost*", "CODE", "x"], 2),
            "when wrong column type": {name: types[name] for name in self.some(types, 2)},
            "when wrong column index": {self.pick(["n", "k"]): 1},
            "when mismatching columns": dict.fromkeys(NAMES[self.pick([0, 0, 1]) :]),
        }
        return "schema", {key: dict(self.some(choices.items(), 2)) for key in self.some(["warn", "fail"], 2)}

    def _freshness(self, table):
        metric, ages = f"freshness({self.pick(['day', 'seen'])})", ["5h", "7h", "18h", "1d6h", "1d6h1m", "3d"]
        outcomes = {outcome: f"when > {self.pick(ages)}" for outcome in self.some(["warn", "fail"], 2)}
        return self.pick([(f"{metric} < {self.pick(ages)}", self._filter()), (metric, outcomes)])

    def _of_two_tables(self, table):
        other, columns = (
            self.pick([name for name in self.sizes if name != table]),
            ", ".join(self.some(["k", "day"], 2)),
        )
        reference = f"values in ({columns}) must {self.pick(['', '', 'not '])}exist in {other} ({columns})"
        return self.pick([reference, reference, reference, f"row_count same as {other}"]), {}


class RandomGx(RandomChecks):
    def expectation(self, name):
        kind, given = self.pick(
            [self._of_values] * 5 + [self._aggregate] * 3 + [self._of_columns] * 2 + [self._of_table]
        )()
        severity = self.pick(["critical"] * 5 + ["warning", "info"])
        return {"type": kind, "kwargs": given, "severity": severity, "description": name}

    def _range(self, values):
        low, high = sorted([self.pick(values), self.pick(values)])
        ends = self.pick([{"min_value": low}, {"max_value": high}, *[{"min_value": low, "max_value": high}] * 2])
        if isinstance(low, int):
            ends = self.maybe(0.15, {"max_value": {"$PARAMETER": "two"}}) or ends
        return ends | self.maybe(0.3, {"strict_min": True}) | self.maybe(0.3, {"strict_max": True})

    def _condition(self):
        def compared(column, operator, value):
            return {"type": "comparison", "column": {"name": column}, "operator": operator, "parameter": value}

        parts = [
            compared("n", self.pick([">", "<=", "!="]), 1),
            compared("code", self.pick(["IN", "NOT_IN"]), CODES[:3]),
        ]
        parts += [{"type": "nullity", "column": {"name": "k"}, "is_null": self.pick([True, False])}]
        joined = {"type": self.pick(["and", "or"]), "conditions": self.random.sample(parts, 2)}
        texts = ['col("n")>1', 'col("code") == "a"', 'col("k").notNull()', 'col("day") >= date("2030-01-02")']
        as_text = {"row_condition": self.pick(texts), "condition_parser": "great_expectations"}
        return self.maybe(0.3, self.pick([as_text, {"row_condition": self.pick([*parts, joined])}]))

    def _of_rows(self):
        shares = [0.3, 0.5, 0.75, 5 / 6, 0.9, 1, {"$PARAMETER": "most"}]
        return self._condition() | self.maybe(0.6, {"mostly": self.pick(shares)})

    def _of_values(self):
        number, negation = self.pick(NUMBERS), self.pick(["", "not_"])
        sets = [("code", self.some(CODES, 9)), (number, self.some([0, 1, 2, 3, 0.1, 2.5], 6)), ("flag", [True])]
        column, values = self.pick([*sets, ("code", {"$PARAMETER": "letters"})])
        match_on = {} if negation else {"match_on": self.pick(["any", "all"])}
        kind, column, given = self.pick(
            [
                (f"values_to_{negation}be_null", self.pick(NAMES), {}),
                ("values_to_be_unique", self.pick(NAMES), {}),
                *[(f"values_to_{negation}be_in_set", column, {"value_set": values})] * 2,
                *[("values_to_be_between", number, self._range([-1, 0, 0.1, 1, 2.5, 3, 4]))] * 2,
                ("values_to_be_between", self.pick(["day", "seen"]), self._range(DAYS)),
                ("value_lengths_to_be_between", "code", self._range([0, 1, 2, 3, 7])),
                ("value_lengths_to_equal", "code", {"value": self.pick([1, 2])}),
                (
                    f"values_to_{negation}match_regex",
                    "code",
                    {"regex": self.pick([*PATTERNS, {"$PARAMETER": "start"}])},
                ),
                (f"values_to_{negation}match_regex_list", "code", {"regex_list": self.some(PATTERNS), **match_on}),
                (f"values_to_{negation}match_like_pattern", "code", {"like_pattern": self.pick(["a%", "%Y%", "_"])}),
            ]
        )
        return f"expect_column_{kind}", {"column": column, **given, **self._of_rows()}

    def _aggregate(self):
        number, numbers = self.pick(NUMBERS), [-1, 0, 0.1, 0.5, 1, 1.5, 2, 3, 5]
        choices = [(f"{name}_to_be_between", number, self._range(numbers)) for name in ("min", "max", "mean", "median")]
        choices += [(f"{name}_to_be_between", number, self._range(numbers)) for name in ("sum", "stdev")]
        choices += [("unique_value_count_to_be_between", self.pick(NAMES), self._range([0, 1, 2, 4, 6]))]
        for name in ("unique", "non_null"):
            shares = self._range([0.0, 1 / 3, 0.5, 5 / 6, 1.0])
            choices += [(f"proportion_of_{name}_values_to_be_between", self.pick(NAMES), shares)]
        choices += [(f"{self.pick(['min', 'max'])}_to_be_between", self.pick(["day", "seen"]), self._range(DAYS))]
        ranges = {
            "quantiles": [0.25, 0.7],
            "value_ranges": [[self.pick([None, 0, 1]), 2], [1, self.pick([None, 2, 3])]],
        }
        choices += [("quantile_values_to_be_between", number, {"quantile_ranges": ranges})]
        for relation in ("be_in", "contain", "equal"):
            choices += [(f"distinct_values_to_{relation}_set", "k", {"value_set": self.some(range(4))})]
        kind, column, given = self.pick(choices)
        return f"expect_column_{kind}", {"column": column, **given, **self._condition()}

    def _of_columns(self):
        ignored = self.pick(["both_values_are_missing", "either_value_is_missing", "neither"])
        pair = {"column_A": "n", "column_B": self.pick(["k", "unset"]), **self.maybe(0.6, {"ignore_row_if": ignored})}
        ignored = self.pick(["all_values_are_missing", "any_value_is_missing", "never"])
        several = {"column_list": ["n", *self.some(["k", "price", "unset"], 2)]}
        several |= self.maybe(0.6, {"ignore_row_if": ignored})
        pairs = [[first, second] for first in (0, 1, 2, 3, None) for second in (0, 1, 2, None)]
        kind, given = self.pick(
            [
                ("column_pair_values_to_be_equal", pair),
                ("column_pair_values_a_to_be_greater_than_b", pair | self.maybe(0.5, {"or_equal": True})),
                ("column_pair_values_to_be_in_set", pair | {"value_pairs_set": self.some(pairs, 20)}),
                *[("compound_columns_to_be_unique", several)] * 2,
                ("select_column_values_to_be_unique_within_record", several),
                ("multicolumn_sum_to_equal", several | {"sum_total": 3}),
                ("multicolumn_values_to_be_equal", several),
            ]
        )
        return f"expect_{kind}", given | self._of_rows()

    def _of_table(self):
        names = self.pick([NAMES, NAMES[1:], NAMES[::-1], [*NAMES, "lost"], [name.upper() for name in NAMES]])
        types = ["INTEGER", "BIGINT", "VARCHAR(40)", "VARCHAR(9)", "TEXT", "NUMERIC(6, 2)", "DOUBLE PRECISION", "date"]
        query = "select * from {batch} where n = 4 and code like '%a%'"
        return self.pick(
            [
                ("expect_table_row_count_to_be_between", self._range([0, 1, 4, 12, 20]) | self._condition()),
                ("expect_table_row_count_to_equal", {"value": self.pick(list(self.sizes.values()))}),
                ("expect_table_row_count_to_equal_other_table", {"other_table_name": "twin"}),
                ("expect_table_column_count_to_equal", {"value": self.pick([10, 11])}),
                ("expect_table_column_count_to_be_between", {"min_value": self.pick([11, 12])}),
                ("expect_table_columns_to_match_ordered_list", {"column_list": names}),
                ("expect_table_columns_to_match_set", {"column_set": names, **self.maybe(0.5, {"exact_match": False})}),
                (
                    "expect_column_to_exist",
                    {"column": self.pick(["n", "N", "lost"]), **self.maybe(0.5, {"column_index": 1})},
                ),
                ("expect_column_values_to_be_of_type", {"column": self.pick(NAMES[2:8]), "type_": self.pick(types)}),
                (
                    "expect_column_values_to_be_in_type_list",
                    {"column": self.pick(NAMES), "type_list": self.some(types, 6)},
                ),
                ("unexpected_rows_expectation", {"unexpected_rows_query": query}),
            ]
        )

"""The draft of a test of one or two queries."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from cat_airflow.loaders import contradictions
from cat_airflow.loaders.draft import Draft
from cat_airflow.loaders.option_names import QueryOptions
from cat_airflow.loaders.placeholders import names_in
from cat_airflow.loaders.properties import Properties, Surroundings
from cat_airflow.loaders.selection import Selection
from cat_airflow.spec.base_test import BaseTest, Provenance
from cat_airflow.spec.expectations import Expectation
from cat_airflow.spec.options import SIDES, InvalidOptionsError, Mistake, SetSpec
from cat_airflow.spec.query_test import QueryTest


@dataclass(frozen=True, eq=False)
class QueryDraft(Draft):
    """A test of queries or, with ``Metadata``, the pattern of one for each row."""

    @classmethod
    def read(cls, properties: Properties, line: int = 0) -> Self:
        """Make the draft, or raise ``InvalidOptionsError`` with every mistake that shows before the test runs."""
        mistakes = properties.mistakes
        profile = properties.profile
        _translate(properties)
        mistakes += QueryOptions.mistakes_in(_drop_unusable_defaults(properties), {*properties.later, "expectation"})
        mistakes += _mistakes(properties.values, properties)
        if profile.partitions > 1:
            mistakes += contradictions.against_partitions(properties.values)
        if [profile.wait, profile.partitions > 1, bool(profile.metadata) or properties.row is not None].count(True) > 1:
            text = "Wait, Partitions and Metadata do not mix."
            mistakes.append(Mistake("wait" if profile.wait else "partitions", text))
        if mistakes:
            raise InvalidOptionsError(properties.merged.as_given(mistakes))
        return cls(profile, properties, line)

    @classmethod
    def compile_at_once(cls, properties: Properties, around: Surroundings) -> BaseTest:
        """Compile options that have been rendered already. Mistakes in them settle the test as an Error."""
        try:
            return cls.read(properties).compile(around)
        except InvalidOptionsError as error:
            return cls(properties.profile, properties).broken(error)

    @property
    def is_listed(self) -> bool:
        return bool(self.profile.metadata)

    @property
    def warnings(self) -> Sequence[str]:
        expectation = contradictions.expectation_in(self.properties.values)
        return list(contradictions.idle_options(expectation, self.properties.values)) if expectation else []

    def narrowed(self, selection: Selection) -> Self | None:
        """What the metadata has yet to fill in is given the benefit of the doubt."""
        labels = self.profile.labels
        any_tag = self.is_listed and bool(names_in(labels.tags))
        any_name = self.is_listed and bool(names_in(self.title))
        return self if selection.takes(labels, any_tag=any_tag, any_name=any_name) else None

    def build(self, around: Surroundings) -> QueryTest:
        rendered = self.properties.rendered(around.render)
        values = self.properties.filled(rendered)
        if mistakes := _mistakes(values, self.properties, later=()):
            raise InvalidOptionsError(mistakes)
        options = QueryOptions(**values)
        sets = tuple(self._filled(options.side(side), around) for side in SIDES[: options.expectation.sets])
        sources = tuple(each.conn_id for each in sets)
        return QueryTest(
            **values | self.common_fields(values, rendered) | {"partitions": self.profile.partitions},
            sets=sets,
            provenance=Provenance(str(options.expectation), sources, options.loosened_by, options.ignore_columns),
            warnings=tuple(contradictions.idle_options(options.expectation, values)),
        )

    def _filled(self, source: SetSpec, around: Surroundings) -> SetSpec:
        sql = self.sql(source.query, source, around)
        return source._replace(query=sql.filled(), parameters=sql.filled_parameters(source.parameters))


def _translate(properties: Properties) -> None:
    """Put what a suite may say in another way into today's options."""
    profile, merged, values = properties.profile, properties.merged, properties.values
    if profile.first_is_key and "key" not in values:
        merged.set("key", "1", "key", is_default="first_is_key" in merged.inherited)
    if profile.wait and "expectation" not in values:
        merged.set("expectation", str(Expectation.NOT_EMPTY), "expectation", is_default=False)
    is_count = contradictions.expectation_in(values) is Expectation.ROW_COUNT
    is_in_file = properties.layers[-1].is_in_file
    if is_count and is_in_file and "second_query" in values and "expected_row_count" not in values:
        merged.set("expected_row_count", values.pop("second_query"), "expected_row_count", is_default=False)


def _drop_unusable_defaults(properties: Properties) -> dict[str, Any]:
    """Remove and return the defaults that this test cannot use. They are meant for the tests that can."""
    merged, expectation = properties.merged, contradictions.expectation_in(properties.values)
    later, unusable = properties.later, {}
    for name in list(merged.values):
        is_spare = name in merged.inherited or merged.given_as[name] == "conn_id"
        lacks_key = name == "allowed_lag" and "key" not in merged.values
        if is_spare and expectation and (lacks_key or not expectation.can_use(name)):
            unusable[name] = merged.values.pop(name)
    return {name: value for name, value in unusable.items() if name not in later}


def _mistakes(values: Mapping[str, Any], properties: Properties, later: Collection[str] | None = None) -> list[Mistake]:
    later = properties.later if later is None else later
    mistakes = QueryOptions.mistakes_in(values, later)
    if "expectation" not in values:
        mistakes = [each for each in mistakes if each.option != "expectation"]
        mistakes.insert(0, Mistake("expectation", f"is missing. Valid: {', '.join(Expectation)}."))
    if expectation := contradictions.expectation_in(values):
        who = f"'{expectation}'"
        mistakes += contradictions.against_expectation(expectation, values)
        mistakes += contradictions.missing_sources(values, properties.merged.given_as, expectation.sets, who)
        mistakes += contradictions.in_comparison(values, later)
    return mistakes

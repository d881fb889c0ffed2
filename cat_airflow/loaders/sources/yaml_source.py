"""A list in a YAML file as a set of rows. The query is the path to the list."""

from itertools import islice
from pathlib import Path
from typing import Any

from cat_airflow.loaders.text.document import Problem, SuiteError, as_values, list_at, read_document
from cat_airflow.reading.columns import Batch, Column
from cat_airflow.reading.source import Source, to_rows
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.spelling import squash


class YamlSource(Source):
    """Its hook is the file's path."""

    def __init__(self, hook: Path, sql: str, parameters: Any = None, at_most: int | None = None) -> None:
        super().__init__(hook, "select", at_most=at_most)
        self._list = sql

    def connect(self) -> None:
        problems: list[Problem] = []
        try:
            self._items = as_values(list_at(read_document(self.hook, problems), self._list))
            if problems:
                raise SuiteError(problems)
        except ValueError as error:
            raise CatTestError(str(error)) from None

    def execute(self) -> list[Column]:
        records = list(map(_record, self._items))
        names: dict[str, str] = {}
        for record in records:
            for name in record:
                names.setdefault(squash(name), name)
        by_name = [{squash(name): value for name, value in record.items()} for record in records]
        if any(len(one) != len(other) for one, other in zip(records, by_name, strict=True)):
            raise CatTestError(f"An item of {self._list} has one key in two spellings.")
        self._rows = (tuple(map(record.get, names)) for record in by_name)
        return [Column(name) for name in names.values()]

    def fetch(self, size: int) -> Batch:
        return to_rows(list(islice(self._rows, size)))

    def close(self) -> None:
        pass


def _record(item: Any) -> dict[str, Any]:
    if isinstance(item, list):
        return {f"column{at}": value for at, value in enumerate(item, start=1)}
    return item if isinstance(item, dict) else {"value": item}

"""What cat-airflow adds to parsing a DAG. Prints one measurement, in seconds."""

import json
import sys
import tempfile
import time
from pathlib import Path

import yaml
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG

from tests.support.manifests import manifest

_TEST = """
  - Suite: Suite {suite}
    Name: Table {number} was copied
    First data source: shop
    First query: select id, total from table_{number} where day = '{{{{ tested_day }}}}' order by id
    Second data source: warehouse
    Second query: select id, total from copy_{number} where day = '{{{{ tested_day }}}}' order by id
    Expectation: sets match
    Key: id"""
TESTS, OBJECTS = 1000, 500


def one_task(suite: Path) -> None:
    from cat_airflow import CatTestOperator

    CatTestOperator(task_id="test", expectation="set is empty", conn_id="shop", query="select 1")


def task_group(suite: Path) -> None:
    from cat_airflow import CatTaskGroup

    CatTaskGroup(group_id="tests", path=suite)


def dbt_manifest(suite: Path) -> None:
    from cat_airflow import CatTaskGroup

    assert len(CatTaskGroup(group_id="tests", path=suite.with_name("manifest.json")).children) == TESTS


def contract(suite: Path) -> None:
    from cat_airflow import CatTaskGroup

    assert len(CatTaskGroup(group_id="tests", path=suite.with_name("large.odcs.yaml")).children) == OBJECTS


def _contract() -> str:
    """Each object has twenty properties, with constraints, rules, a relationship and a sensitive column."""
    objects = []
    for at in range(OBJECTS):
        columns = [{"name": "id", "primaryKey": True, "relationships": [{"to": f"table_{at // 2}.code_0"}]}]
        columns.append({"name": f"owner_{at}", "classification": "restricted"})
        for number in range(18):
            options = {"logicalTypeOptions": {"maxLength": at + number + 1, "pattern": f"^[a-z]{{{number}}}"}}
            rules = {"quality": [{"metric": "nullValues", "mustBeLessThan": at + 2}]}
            columns.append({"name": f"code_{number}", "logicalType": "string", **(rules if number % 3 else options)})
        objects.append({"name": f"table_{at}", "properties": columns})
    head = {"apiVersion": "v3.1.0", "kind": "DataContract", "id": "large", "version": "1", "status": "active"}
    return yaml.dump({**head, "schema": objects}, Dumper=yaml.CSafeDumper)


def empty_operators(suite: Path) -> None:
    for number, _ in enumerate(yaml.load(suite.read_bytes(), yaml.CSafeLoader)["Tests"]):
        EmptyOperator(task_id=f"test_{number}")


def main(name: str) -> None:
    with tempfile.TemporaryDirectory() as folder, DAG("parsing"):
        suite = Path(folder, "large.cat.yaml")
        suite.write_text("Tests:" + "".join(_TEST.format(suite=at % 10, number=at) for at in range(TESTS)))
        suite.with_name("manifest.json").write_text(json.dumps(manifest(models=TESTS)))  # Of ten tests each
        suite.with_name("large.odcs.yaml").write_text(_contract())
        EmptyOperator(task_id="first")  # Airflow's own imports are not ours to count.
        started = time.perf_counter()
        globals()[name](suite)
        print(time.perf_counter() - started)


if __name__ == "__main__":
    main(sys.argv[1])

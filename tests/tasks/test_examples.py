"""The example DAGs, from PostgreSQL to MariaDB, with the seed scripts that docker-compose.yaml uses."""

from tests.support import eventually

TABLE = """
┌────┬────┬───────────┬───────────┬─────────┐
│(1) │(2) │(id)       │status     │total    │
╞════╪════╪═══════════╪═══════════╪═════════╡
│ <  │    │102        │paid       │! 250.75 │
│    │ >  │102        │paid       │! 250.00 │
│ <  │    │103        │! refunded │42.25    │
│    │ >  │103        │! paid     │42.25    │
│ !  │    │105        │open       │118.65   │
╞════╪════╪═══════════╪═══════════╪═════════╡
│(1) │(2) │(order_id) │status     │amount   │
└────┴────┴───────────┴───────────┴─────────┘
"""


def not_successful(airflow, dag_id):
    return sorted(task_id for task_id, state in airflow.states(dag_id).items() if state != "success")


def test_shop_checks(airflow):
    assert airflow.run("shop_checks") == "failed"
    assert not_successful(airflow, "shop_checks") == ["orders_copied"]
    assert f"The sets do NOT match. 3 differences found.{TABLE}" in airflow.log("shop_checks", "orders_copied")
    eventually(lambda: [mail for mail in airflow.mail if mail["To"] == "on-call@example.com"])


def test_shop_suite(airflow):
    assert airflow.run("shop_suite") == "failed"
    gate, test = not_successful(airflow, "shop_suite")
    assert gate == "quality.all-passed"
    assert airflow.result("shop_suite", test)["name"] == "Orders / Refunds are known"


def test_shop_publish(airflow, postgres):
    airflow.run("shop_publish")
    assert not_successful(airflow, "shop_publish") == ["publish_payouts"]
    assert postgres.execute("select count(*) from mart_payouts") == [(2,)]

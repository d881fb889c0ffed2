"""``CatTestOperator``. What only a running task needs is imported then, to keep parsing a DAG quick."""

from cat_airflow.tasks.base import BaseCatOperator


class CatTestOperator(BaseCatOperator):
    """Run one or two queries, and fail with a table of the offending rows if the expectation does not hold.

    Wrong data raises ``AirflowFailException``, which is not retried. Any other trouble is. Either way the result is
    in XCom, under ``cat_result``. docs/options.md describes the arguments.
    """

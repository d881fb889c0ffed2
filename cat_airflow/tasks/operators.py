"""The two operators that take a test's options. What only a running task needs is imported then."""

from cat_airflow.tasks.signatures import QuerySignature, TableSignature


class CatTestOperator(QuerySignature):
    """Run one or two queries, and fail with a table of the offending rows if the expectation does not hold.

    Wrong data raises ``AirflowFailException``, which is not retried. Any other trouble is. Either way the result is
    in XCom, under ``cat_result``. docs/reference.md lists the arguments.
    """


class CatTableOperator(TableSignature):
    """Check a table without writing SQL, in one task and one scan. Each check is a test with its own result.

    The task fails without a retry if any check failed, and is retried if there were only errors. The results are in
    XCom, under ``cat_results``. docs/reference.md lists the arguments.
    """

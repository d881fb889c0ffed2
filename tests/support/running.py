"""Run a test's steps as the executors do, in a session that the test controls."""

from cat_airflow.cli.functions import query_test
from cat_airflow.loaders.loader import Settings
from cat_airflow.loaders.selection import Selection
from cat_airflow.publish.outputs import load_for_run
from cat_airflow.run import steps
from cat_airflow.run.units import Request, Unit
from cat_airflow.runtime.session import Session
from cat_airflow.spec.findings import Findings


def run_in(session, **options):
    (result,) = steps.run_and_judge(Unit(query_test(options)), session)
    return result


def ranges_of(partitions, **options):
    """The test, and the findings of each of its key ranges, after their way through XCom."""
    test, session = query_test(options).model_copy(update={"partitions": partitions}), Session()
    found = [steps.run(unit, session)[0] for unit in steps.plan(test, session, Request(splits=True))]
    return test, [Findings.model_validate(each.model_dump(mode="json")) for each in found]


def in_ranges(partitions, **options):
    """The key ranges, and the result of all of them."""
    test, found = ranges_of(partitions, **options)
    return [list(each.covered) for each in found], steps.merge_and_judge(test, found)


def load(path, warn=print, **settings):
    """Each suite with its sinks."""
    return load_for_run([path], Settings(**settings), Selection(), warn)

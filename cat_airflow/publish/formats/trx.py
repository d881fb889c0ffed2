"""Results as a Visual Studio test run, which Azure DevOps and other CI systems publish."""

import uuid
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from cat_airflow.message.cells import harmless
from cat_airflow.spec.result import Result

_NAMESPACE = "http://microsoft.com/schemas/VisualStudio/TeamTest/2010"
#: The format's own ids for a unit test, and for the list of tests that are in no other.
_UNIT_TEST, _NO_LIST = "13cdc9d9-ddb5-4fa4-a97d-d965ccfc6d4b", "8c84fa94-04c1-424b-9868-57a2d4851a1d"


def trx(results: Sequence[Result]) -> bytes:
    now = datetime.now(UTC)
    run = Element("TestRun", id=str(uuid.uuid4()), name="cat-airflow", xmlns=_NAMESPACE)
    start = min((result.started_at or now for result in results), default=now).isoformat()
    SubElement(run, "Times", creation=start, queuing=start, start=start, finish=now.isoformat())
    outcomes, definitions, entries = (SubElement(run, tag) for tag in ("Results", "TestDefinitions", "TestEntries"))
    for result in results:
        name, test_id, execution_id = harmless(result.name), str(uuid.uuid4()), str(uuid.uuid4())
        ids = {"testId": test_id, "executionId": execution_id, "testListId": _NO_LIST}
        outcomes.append(_outcome(result, {**ids, "testName": name}, result.started_at or now))
        definition = SubElement(definitions, "UnitTest", name=name, storage="cat-airflow", id=test_id)
        SubElement(definition, "Execution", id=execution_id)
        SubElement(definition, "TestMethod", codeBase="cat-airflow", className="cat-airflow", name=name)
        SubElement(entries, "TestEntry", ids)
    SubElement(SubElement(run, "TestLists"), "TestList", name="Results Not in a List", id=_NO_LIST)
    total, passed = len(results), sum(result.passed for result in results)
    summary = SubElement(run, "ResultSummary", outcome="Completed" if passed == total else "Failed")
    SubElement(
        summary, "Counters", total=str(total), executed=str(total), passed=str(passed), failed=str(total - passed)
    )
    indent(run)
    return bytes(tostring(run, encoding="utf-8", xml_declaration=True))


def _outcome(result: Result, identity: dict[str, str], start: datetime) -> Element:
    """An Error is written as Failed, since readers of the format count no other outcome as red."""
    minutes, seconds = divmod(result.seconds, 60)
    element = Element(
        "UnitTestResult",
        identity,
        computerName="cat-airflow",
        testType=_UNIT_TEST,
        outcome="Passed" if result.passed else "Failed",
        duration=f"{minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:010.7f}",
        startTime=start.isoformat(),
        endTime=(start + timedelta(seconds=result.seconds)).isoformat(),
    )
    output = SubElement(element, "Output")
    holder = SubElement(output, "StdOut") if result.passed else SubElement(SubElement(output, "ErrorInfo"), "Message")
    holder.text = result.message
    return element

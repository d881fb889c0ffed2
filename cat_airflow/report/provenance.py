"""What a report must be able to say about a test besides its findings: from where, and how strictly."""

from collections.abc import Iterator

from cat_airflow.engines.secrets import redact
from cat_airflow.report.cells import harmless
from cat_airflow.spec.option_types import Severity, ToleranceMode
from cat_airflow.spec.options import Spec
from cat_airflow.spec.result import Result


def with_provenance(spec: Spec, result: Result) -> Result:
    return result.model_copy(
        update={
            "expectation": str(spec.expectation),
            "origins": [fit_to_show(each.conn_id) for each in spec.sets],
            "loosened_by": list(map(fit_to_show, _loosening(spec))),
            "left_out": list(map(fit_to_show, spec.ignore_columns)),
        }
    )


def fit_to_show(text: str) -> str:
    return harmless(redact(text))


def _loosening(spec: Spec) -> Iterator[str]:
    unit = "%" * (spec.tolerance_mode is ToleranceMode.PERCENT)
    if isinstance(spec.tolerance, dict):
        yield from (f"Tolerance of column {name}: {amount:f}{unit}" for name, amount in spec.tolerance.items())
    elif spec.tolerance:
        yield f"Tolerance: {spec.tolerance:f}{unit}"
    if spec.ignore_case:
        yield "Ignore case"
    if spec.sort_data and not spec.key:
        yield "Sort data"
    if spec.allowed_differences.amount:
        yield f"Allowed differences: {spec.allowed_differences.amount:f}{'%' * spec.allowed_differences.percent}"
    if spec.severity is Severity.WARN:
        yield "Severity: warn"
    if spec.accepted_until:
        yield f"Accepted until: {spec.accepted_until}"

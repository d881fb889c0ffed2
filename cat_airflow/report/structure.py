"""A reconciled table's result: what its rows showed, together with what the catalogs did."""

from cat_airflow.report import message
from cat_airflow.report.provenance import fit_to_show, with_provenance
from cat_airflow.spec.options import Spec
from cat_airflow.spec.reconciliation import Structure
from cat_airflow.spec.result import Result


def with_structure(spec: Spec, structure: Structure, rows: Result | None) -> Result:
    """``rows`` is ``None`` for a table whose rows cannot be compared."""
    faults, warnings = (list(map(fit_to_show, texts)) for texts in (structure.faults, structure.warnings))
    if rows is None:
        result = message.error(structure.error) if structure.error else message.failed(spec, " ".join(faults))
    elif rows.verdict == "Error":
        lines = [rows.message, *faults, *(f"Warning: {warning}" for warning in warnings)]
        result = rows.model_copy(update={"message": "\n".join(lines), "warnings": warnings})
    else:
        unjudged = rows.model_copy(update={"warnings": [*warnings, *rows.warnings], "accepted_until": None})
        result = message.judge(spec, unjudged, faults)
    result = with_provenance(spec, result)
    result.left_out = list(map(fit_to_show, structure.left_out))
    result.loosened_by += map(fit_to_show, structure.loosened_by)
    return result

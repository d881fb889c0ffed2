"""Write each file that follows from the declarations."""

import json
from pathlib import Path

from tools.reference import reference
from tools.schema import schema
from tools.signatures import signatures

ROOT = Path(__file__).parent.parent


def generated() -> dict[Path, str]:
    """Return what each of the files must hold."""
    return {
        ROOT / "cat_airflow/suite.schema.json": json.dumps(schema(), indent=1, sort_keys=True) + "\n",
        ROOT / "cat_airflow/tasks/signatures.py": signatures(),
        ROOT / "docs/reference.md": reference(),
    }


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8")

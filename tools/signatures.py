"""The source of ``tasks/signatures.py``. Editors, mypy and Airflow's ``default_args`` all need arguments with names."""

from cat_airflow.spec.all_options import DECLARED, FULL_NAMES, AllOptions, arguments_of
from cat_airflow.spec.options import Block

_HEAD = '''"""The arguments of the operators. `make schema` writes this file from the declarations in ``spec/``."""

from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from decimal import Decimal
from typing import Any

from cat_airflow.spec.options import Parameters
from cat_airflow.tasks.compat import XComArg
from cat_airflow.tasks.query_task import QueryTask
from cat_airflow.tasks.table_task import TableTask
'''
_CLASS = '''

class {name}Signature({name}Task):
    """A ``{name}Task`` with an argument for each of its options."""

    def __init__(
        self,
        *,
{arguments}
        **kwargs: Any,
    ) -> None:
        received = {{
{values}
        }}
        super().__init__(received=received, **kwargs)
'''
#: What a user passes for a field of each type. Any other type is read from text.
_PLAIN = {bool: "bool", int: "int", int | None: "int", tuple[str, ...]: "str | int | Sequence[str | int]"}


def _argument(name: str) -> str:
    if name == "checks":
        return "checks: Sequence[Mapping[str, Any]]"
    option, field = DECLARED[name], AllOptions.model_fields[FULL_NAMES.get(name, name)]
    written = option.python or _PLAIN.get(field.annotation, "str")
    return f"{name}: {written}{' | XComArg' if option.takes_jinja else ''} | None = None"


def signatures() -> str:
    source = _HEAD
    for name, block in (("Query", Block.TEST), ("Table", Block.TABLE)):
        names = arguments_of(block)
        arguments = "\n".join(f"        {_argument(each)}," for each in names)
        values = "\n".join(f'            "{each}": {each},' for each in names)
        source += _CLASS.format(name=name, arguments=arguments, values=values)
    return source

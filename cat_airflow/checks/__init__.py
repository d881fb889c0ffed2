"""The kinds of check, one to a file. A file that is put here is found, and needs to be listed nowhere.

They are imported while a DAG is parsed, so none may import a driver, DuckDB, Arrow or sqlglot at its top.
"""

from collections.abc import Mapping
from importlib import import_module
from pkgutil import iter_modules

from cat_airflow.checks.base.check import REGISTRY, Check

for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")

#: Each kind of check, by its Python name.
KINDS: Mapping[str, type[Check]] = REGISTRY

"""The kinds of file that hold tests, a loader to a file. A file that is put here is found by itself.

They are imported while a DAG is parsed, so none may import a driver, DuckDB, Arrow or sqlglot at its top.
"""

from importlib import import_module
from pkgutil import iter_modules

for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")

"""The words for the findings of checks. A module that is put here is found, and registers its own with ``describe``."""

from importlib import import_module
from pkgutil import iter_modules

for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")

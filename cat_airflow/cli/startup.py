"""The start and the end of the command's own process, which for a small suite take longer than its tests.

Loading Airflow makes a million objects that stay. Python's collector would go through them again and again.
"""

import atexit
import gc
from collections.abc import Sequence


def main(argv: Sequence[str] | None = None) -> int:
    gc.disable()
    atexit.register(gc.freeze)
    from cat_airflow.cli import commands

    return commands.main(argv)


def libraries_are_loaded() -> None:
    """Have the collector work from now on, and leave alone what is there."""
    if not gc.isenabled():
        gc.freeze()
        gc.enable()

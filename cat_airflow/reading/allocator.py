"""Arrow's allocator, for a process that runs nothing but tests."""

import os


def use_system_allocator() -> None:
    """Arrow's own keeps huge pages for each thread, which takes more memory and is no faster here.

    It takes effect only if Arrow has not been imported yet.
    """
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")

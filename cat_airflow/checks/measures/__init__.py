"""The three things that a ``Measure`` can be held to: a range, another value, and its own past."""

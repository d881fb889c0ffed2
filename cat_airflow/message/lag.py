"""The words for what a test saw while it allowed for a lag."""

from datetime import timedelta

from cat_airflow.message.words import exact_duration, plural
from cat_airflow.spec.findings import Settling


def what_settled(settling: Settling, lag: timedelta, noun: str = "key", *, others_differ: bool) -> str:
    """Say how many keys were no lasting difference. There may be nothing to say."""
    allowed = f"The allowed lag is {exact_duration(lag.total_seconds())}."
    if settling.was_skipped:
        return f"Too many {noun}s differ for a lag to explain, so they were counted without waiting."
    if settling.settled:
        counted = plural(settling.settled, f"other {noun}" if others_differ else noun)
        return f"{counted} differed at first, and settled. {allowed}"
    return f"No {noun} settled. {allowed}" if others_differ else ""


def what_never_settled(settling: Settling) -> str:
    examples = f" (for example {'; '.join(settling.examples)})" if settling.examples else ""
    was = "was" if settling.restless == 1 else "were"
    fates = ["kept changing in the first set"] * (settling.restless > settling.lost)
    fates += ["left both sets, whose rows may depend on the time"] * bool(settling.lost)
    return f"{plural(settling.restless, 'key')}{examples} {' or '.join(fates)}, and {was} never seen equal."

"""The one exception whose text is ours, and so safe to show."""

NO_RESULT = "The task left no result. It did not run, or it was killed."
HELD_BACK = "Not checked: these tests did not run, since a test or a task before them failed."


class CatTestError(RuntimeError):
    """A test could not reach a verdict.

    Not an ``AirflowException``: a sensor's ``soft_fail`` would turn that into a skip and hide a broken query.
    """

from sdg.core.method import Method


class Erm(Method):
    """Plain training on the source images: the baseline for every other method."""

    tasks = ("classification", "depth")
    replayable = splittable = True
    trains_on = ()

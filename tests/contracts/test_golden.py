import json

import pytest

from tests.golden import CASES, FILE, UPDATE, measure, needs_revision, same_losses

PINNED = json.loads(FILE.read_bytes())


def test_every_learner_is_pinned():
    assert PINNED.keys() == CASES.keys(), f"Run `{UPDATE}`."


@pytest.mark.parametrize("name", sorted(PINNED.keys() & CASES.keys()))
def test_results_change_only_with_a_revision(name):
    found, pinned = measure(name), PINNED[name]
    if advice := needs_revision(name, found, pinned):
        pytest.fail(f"{advice}\nPinned: {pinned['losses']}\nFound:  {found['losses']}")
    assert found["revision"] == pinned["revision"] and same_losses(found, pinned), f"Run `{UPDATE}`."
    assert found["id"] == pinned["id"], (
        f"A setting or a default changed, so finished runs will be made again. If that is meant, run `{UPDATE}`. "
        "If it is a new setting whose default does what was done before, declare it with `Added`."
    )

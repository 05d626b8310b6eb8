import os

import pytest


@pytest.fixture(autouse=True)
def _own_slurm():
    """Never a real cluster: these tests pre-empt and cancel jobs."""
    if "SDG_TEST_SLURM" not in os.environ:
        pytest.skip("needs the Slurm that `make test-slurm` starts")

"""A sweep ends with the same bytes, whatever befalls it. SDG_TEST_KILLS=50 runs this on the whole demo."""

import os
import random
import re
import signal
import time
from collections import Counter
from contextlib import suppress

import pytest

from sdg.artifacts.store import Store
from tests.support import write_images
from tests.sweeps import contents, started, wait_until

IS_FULL = "SDG_TEST_KILLS" in os.environ
KILLS = int(os.environ.get("SDG_TEST_KILLS", 2))
CHECKPOINT_SECONDS = 2 if IS_FULL else 0.05
TINY = """
dataset: shapes
data: {size: 24}
experiments:
  - sources: [day]
    settings: {backbone: lenet, steps: 4, batch_size: 4, validations: 2}
    search: {candidates: [conv1, pool1], repeats: 2}
    rows: [{method: erm}, {method: stydesty, head_steps: 1}]
"""


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    if IS_FULL:
        return ["demo"]
    folder = tmp_path_factory.mktemp("tiny")
    (folder / "tiny.yaml").write_text(TINY)
    return [folder / "tiny.yaml", "--from", write_images(folder / "images")]


@pytest.fixture(scope="module")
def unbroken(sweep, tmp_path_factory):
    root = tmp_path_factory.mktemp("unbroken")
    with started(*sweep, "--root", root) as process:
        _, log = finish(process)
    root.with_suffix(".log").write_text(log)
    return root


def finish(process):
    table, log = process.communicate()
    assert process.returncode == 0, log
    return table, log


def log_size(folder):
    with suppress(FileNotFoundError):
        return (folder / "log.jsonl").stat().st_size
    return 0


def test_a_sweep_that_is_killed_again_and_again_and_moved_halfway(sweep, unbroken, tmp_path):
    """Moments are drawn over the work and not over the clock, so that every stage is hit on any machine."""
    jobs = [artifact.folder.relative_to(unbroken) for artifact in reversed(Store(unbroken).finished())]
    draws, root, hit = random.Random(0), tmp_path / "first", Counter()

    def job_past(moment, since):
        """The job in hand, once the process has begun on it and has come that far."""
        number, job = next((n, job) for n, job in enumerate(jobs) if not (root / job / "manifest.yaml").exists())
        share = log_size(root / job) / whole if (whole := log_size(unbroken / job)) else 1
        with suppress(FileNotFoundError):
            return (root / job / "recipe.yaml").stat().st_mtime > since and number + share >= moment and job

    moments = sorted(draws.uniform(0, len(jobs) - (not IS_FULL) * 2) for _ in range(KILLS))
    for count, moment in enumerate(moments, 1):
        since = time.time()
        with started(*sweep, "--root", root, SDG_CHECKPOINT_SECONDS=str(CHECKPOINT_SECONDS)) as process:
            job = wait_until(lambda: process.poll() is not None or job_past(moment, since), 3600)  # noqa: B023
            assert process.poll() is None, process.stderr.read()
            if job not in jobs[-2:]:
                time.sleep(draws.uniform(0, CHECKPOINT_SECONDS / (1 if log_size(unbroken / job) else 10)))
            os.killpg(process.pid, signal.SIGKILL)
            process.communicate()
        assert process.returncode == -signal.SIGKILL
        hit[job.parts[0]] += 1
        print(f"Kill {count} in {job}", flush=True)
        if count == KILLS // 2:
            root = root.rename(tmp_path / "moved")

    with started(*sweep, "--root", root) as process:
        finish(process)
    assert contents(root) == contents(unbroken)
    assert not (tmp_path / "first").exists()
    if KILLS >= 50:
        assert set(hit) == {job.parts[0] for job in jobs}


def test_two_copies_started_at_once_do_each_job_once(sweep, unbroken, tmp_path):
    with started(*sweep, "--root", tmp_path) as one, started(*sweep, "--root", tmp_path) as other:
        tables, logs = zip(finish(one), finish(other), strict=True)
    assert contents(tmp_path) == contents(unbroken)
    assert set(tables) == {next((unbroken / "reports").glob("*.md")).read_text()}
    trained = [
        re.findall(r"^\S+ (.*): starting ", log, re.MULTILINE)
        for log in (*logs, unbroken.with_suffix(".log").read_text())
    ]
    assert sorted(trained[0] + trained[1]) == sorted(trained[2]) != []

import os
import signal
import subprocess
import sys
import time

import pytest

TRAIN = "train --method stydesty --backbone lenet --source day --cut pool1 --steps 30 --batch-size 4 --set head_steps=1"


def results(folder):
    return [(folder / name).read_bytes() for name in ("model.safetensors", "log.jsonl")]


@pytest.fixture
def unbroken(sdg, shapes, tmp_path):
    return results(sdg(TRAIN, "--dataset", shapes.folder, "--root", tmp_path / "unbroken").folder)


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGKILL, -signal.SIGKILL), (signal.SIGTERM, 75)])
def test_a_stopped_run_resumes_to_the_same_bytes(sdg, workspace, unbroken, stop, status):
    environment = os.environ | {"SDG_CHECKPOINT_SECONDS": "0"}
    with subprocess.Popen([sys.executable, "-m", "sdg", *TRAIN.split()], env=environment) as process:
        while process.poll() is None and not any(log.stat().st_size for log in workspace.root.rglob("log.jsonl")):
            time.sleep(0.01)
        assert "running" in sdg("status").out
        process.send_signal(stop)
    assert process.returncode == status
    assert "interrupted" in sdg("status").out

    resumed = sdg(TRAIN)
    assert "resuming at step" in resumed.err
    assert results(resumed.folder) == unbroken


def test_max_minutes_saves_and_says_how_to_go_on(sdg, unbroken):
    paused = sdg(TRAIN, "--max-minutes 0")
    assert (paused.status, paused.out) == (75, "")
    assert "Run the same command" in paused.err
    assert results(sdg(TRAIN).folder) == unbroken

import os
import signal
import subprocess
import sys
import time

import torch

from sdg.artifacts.artifact import Artifact
from sdg.models.file import read_state
from tests.processes import ON_LOOPBACK, free_port, outcomes, two_processes

TRAIN = "train --backbone lenet --source day,fog --steps 12 --batch-size 8 --device cpu"
TRAIN += " --set flip=false --set precision=fp32"

FAILING = """
import os
from sdg.core.method import Method

class Failing(Method):
    splittable = True

    def step(self, engine):
        if engine.step == 2 and os.environ["RANK"] == "1":
            raise MemoryError
        super().step(engine)
"""


def test_a_run_goes_from_one_process_to_torchrun_with_the_same_id_and_weights(sdg, shapes, tmp_path):
    alone = sdg(TRAIN, "--dataset", shapes.folder, "--root", tmp_path / "alone").folder
    assert sdg(TRAIN, "--max-minutes 0").status == 75
    torchrun = f"-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {free_port()}"
    command = [sys.executable, *f"{torchrun} -m sdg {TRAIN}".split()]
    done = subprocess.run(command, env=os.environ | ON_LOOPBACK, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    folder = sdg(TRAIN).folder
    assert folder.name == alone.name
    assert done.stdout.splitlines() == [str(folder)]
    assert done.stderr.count("resuming at step 1 of 12 steps on 2 ×") == 1
    assert Artifact(folder).manifest.record["processes"] == 2
    torch.testing.assert_close(*(read_state(run / "model.safetensors")[0] for run in (folder, alone)))


def test_a_signal_to_one_process_saves_and_stops_both_and_one_goes_on(sdg, shapes, workspace, monkeypatch):
    monkeypatch.setenv("SDG_CHECKPOINT_SECONDS", "0")
    long = TRAIN.replace("--steps 12", "--steps 100000")
    with two_processes("-m", "sdg", *long.split()) as pair:
        while pair[0].poll() is None and not any(workspace.root.rglob("checkpoint.safetensors")):
            time.sleep(0.05)
        pair[1].send_signal(signal.SIGTERM)
        first, second = outcomes(pair)
    assert (first.status, second.status, first.out + second.out) == (75, 75, "")
    step = first.err.partition("saved at step ")[2].partition(".")[0]
    assert f"resuming at step {step} of" in sdg(long, "--max-minutes 0").err


def test_an_error_in_one_process_ends_the_other(shapes, tmp_path):
    (tmp_path / "failing.py").write_text(FAILING)
    with two_processes("-m", "sdg", *TRAIN.split(), "--method", f"{tmp_path}/failing.py:Failing") as pair:
        first, second = outcomes(pair)
    assert (first.status, second.status) == (1, 1)
    assert "Out of memory" in second.err and "lost the others" in first.err
    assert "Traceback" not in first.err + second.err

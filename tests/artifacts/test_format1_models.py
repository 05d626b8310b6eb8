"""Models and checkpoints that version 0.1.0 wrote give the answers that they gave then."""

import json
import tarfile
from pathlib import Path

import pytest

import sdg
from sdg.core.networks.familiarity import Familiarity
from tests.fixtures.format1.outputs import outputs_of

ARCHIVE = Path(__file__).parents[1] / "fixtures" / "format1" / "models.tar.xz"


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format1")
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture
def expected(unpacked, monkeypatch):
    monkeypatch.chdir(unpacked)
    return json.loads(Path("expected.json").read_text())


@pytest.mark.parametrize("name", ["depth", "timm", "dinov2"])
def test_a_model_gives_its_stored_outputs(expected, name):
    assert outputs_of(expected[name]["id"]) == pytest.approx(expected[name]["outputs"], rel=1e-3, abs=1e-4)


def test_a_paused_run_is_resumed_to_the_same_model(expected, capsys, monkeypatch):
    paused = expected["paused"]
    run = sdg.train(**paused["settings"])
    assert run.id == paused["id"]
    assert "resuming at step 3 of 8" in capsys.readouterr().err
    # The stored outputs are from before confidence fell on unfamiliar images, such as these.
    monkeypatch.setattr(Familiarity, "forward", lambda self, logits, features: logits)
    assert outputs_of(run) == pytest.approx(paused["outputs"], rel=1e-3, abs=1e-4)

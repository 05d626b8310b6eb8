import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image
from torch.nn import functional as F

from sdg.artifacts.kinds import MODEL
from sdg.core.networks import inversion
from sdg.core.networks.inversion import Decoder, maps_at
from sdg.core.networks.network import Blueprint, Network
from sdg.datasets.versions import find_dataset
from sdg.display.sheets import CELL, GAP, LINE
from sdg.errors import UserError
from sdg.models.file import load_model
from sdg.stages.evaluate.command import evaluate
from sdg.stages.invert_features import _shown_domains, fit_decoder, invert_features
from sdg.stages.prepare_data.command import prepare_data
from sdg.stages.train.command import train
from tests.scenes import write_scenes
from tests.support import QUICK

STYDESTY = QUICK | {"method": "stydesty", "head_steps": 1, "steps": 2}


def rows_of(artifact):
    pixels = np.asarray(Image.open(artifact.file("features.png")), float)
    return [pixels[top : top + CELL, -6 * (CELL + GAP) :] for top in range(LINE, len(pixels), CELL + GAP)]


@pytest.mark.parametrize("channels", [48, 300])
def test_the_decoder_undoes_a_linear_encoder_on_new_images(channels, monkeypatch):
    monkeypatch.setattr(inversion, "SHRINKAGE", 1e-4)
    weight = torch.linalg.qr(torch.randn(channels, 48)).Q.view(channels, 3, 4, 4)
    *fitted, new = torch.rand(5, 32, 3, 24, 40)
    decoder = Decoder((F.conv2d(images, weight, stride=4) + 3, images) for images in fitted)
    torch.testing.assert_close(decoder(F.conv2d(new, weight, stride=4) + 3), new, atol=5e-3, rtol=0)


def test_only_the_features_after_the_destylizer_ignore_contrast():
    network = Network(Blueprint(backbone="lenet", size=(24, 24), classes=("a", "b"), cuts=("conv1",)))
    images = torch.rand(2, 3, 24, 24)
    (before, after), (faded_before, faded_after) = (maps_at(network, "conv1", x) for x in (images, images / 2 + 0.3))
    torch.testing.assert_close(after, faded_after, atol=0.02, rtol=0)
    torch.testing.assert_close(before.std((2, 3)), 2 * faded_before.std((2, 3)))


@pytest.mark.parametrize(
    ("backbone", "cut", "shape"), [("vit-s", "embed", (384, 2, 4)), ("swin-t", "stage1", (96, 8, 16))]
)
def test_tokens_become_maps(backbone, cut, shape):
    network = Network(Blueprint(backbone=backbone, size=(32, 64), classes=("a", "b"), cuts=(cut,))).eval()
    images = torch.zeros(2, 3, 32, 64)
    images[1, :, -4:, :4] = 1
    before, after = maps_at(network, cut, images)
    assert before.shape == after.shape == (2, *shape)
    assert (before[1] - before[0]).norm(dim=0).argmax() == (shape[1] - 1) * shape[2]  # the bottom left


def test_the_decoder_reads_no_target(workspace, shapes):
    network, _ = load_model(train(workspace, STYDESTY | {"cut": "pool1"}).file(MODEL), torch.device("cpu"))
    expected = fit_decoder(network, "pool1", find_dataset(workspace, "shapes"), ["day"])
    targets = list(shapes.folder.glob("domain[12]-*"))
    for file in targets:
        file.write_bytes(b"\0" * file.stat().st_size)
    assert targets
    assert torch.equal(
        fit_decoder(network, "pool1", find_dataset(workspace, "shapes"), ["day"]).weight, expected.weight
    )


def test_runs_show_the_same_images_and_meet_in_the_report(workspace, shapes, sdg, tmp_path):
    runs = [train(workspace, STYDESTY | {"cut": cut}) for cut in ("conv1", "pool1")]
    for run in runs:
        evaluate(workspace, run)
    assert "Features as images" not in sdg("report --format html").out
    assert len(sdg("invert-features", *runs).out.splitlines()) == 2
    first, second = (rows_of(invert_features(workspace, run)) for run in runs)
    assert len(first) == 3 and np.array_equal(first[0], second[0]) and not np.array_equal(first[1], second[1])

    script = "import sdg, sys; print(sdg.report('html')); assert 'torch' not in sys.modules"
    page = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True, text=True).stdout
    assert page.index("Features as images") < page.index("seed 0, at conv1") < page.index("seed 0, at pool1")


@pytest.mark.parametrize(
    ("values", "rows"), [({"destylizer": "none", "cut": "pool1"}, 2), ({"destylizer": "style-transfer"}, 3)]
)
def test_ablations_of_the_destylizer(workspace, shapes, values, rows):
    assert len(rows_of(invert_features(workspace, train(workspace, STYDESTY | values)))) == rows


def test_a_run_without_a_cut_needs_one_named(workspace, shapes):
    run = train(workspace, QUICK)
    with pytest.raises(UserError, match="--cut: conv1"):
        invert_features(workspace, run)
    with pytest.raises(UserError, match="pool1"):
        invert_features(workspace, run, "pool")
    image, decoded = rows_of(invert_features(workspace, run, "conv1"))
    source = slice(2 * CELL)
    assert (
        np.abs(image - decoded)[:, source].mean() < 0.6 * np.abs(image[:, source] - np.median(image[:, source])).mean()
    )


def test_a_depth_network(workspace, tmp_path):
    prepare_data(
        workspace, "scenes", write_scenes(tmp_path / "scenes", {"day": 10, "dusk": 5}, (40, 70)), {"size": "48x32"}
    )
    run = train(workspace, {"backbone": "unet-small", "source": "day", "steps": 1, "batch_size": 2, "cut": "encoder"})
    assert len(rows_of(invert_features(workspace, run))) == 3


def test_many_domains_are_sampled_evenly():
    dataset = SimpleNamespace(domains=list("abcdefghijklmno"))
    assert "".join(_shown_domains(dataset, ["o"])) == "oacegikm"

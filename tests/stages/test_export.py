import json

import numpy as np
import pytest
import torch
from PIL import Image

import sdg as api
from sdg.core.data.resample import resample
from sdg.datasets.decode import decode
from sdg.stages import export
from tests.support import QUICK, write_images

onnxruntime = pytest.importorskip("onnxruntime")


@pytest.mark.parametrize("fit", ["stretch", "crop", "pad"])
@pytest.mark.parametrize("size", [(24, 32), (100, 37), (11, 90), (301, 200), (5, 7)])
def test_the_graph_resizes_as_the_decoder_does(fit, size):
    pixels = np.random.default_rng(0).integers(256, size=(*size, 3), dtype=np.uint8)
    ours = resample(torch.from_numpy(pixels).permute(2, 0, 1)[None].float(), (24, 32), fit)
    np.testing.assert_allclose(ours[0].permute(1, 2, 0), decode(pixels, (24, 32), fit), atol=1)


def test_onnx_names_the_classes_with_the_confidence_of_predict(sdg, tmp_path):
    images = write_images(tmp_path / "images", classes=("007", "7", "é=b"))
    api.prepare_data("shapes", images, size="32x24", fit="pad")
    run = api.train(**QUICK | {"steps": 30, "size": 24, "cut": "pool1", "optimizer": "adam", "lr": 1e-3})
    contents = sorted(run.folder.iterdir())
    file = sdg("export", run, "--format onnx").folder
    session = onnxruntime.InferenceSession(file)
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == ["007", "7", "é=b"]
    for size in ((32, 24), (150, 90), (20, 41)):
        pixels = np.stack([Image.open(path).resize(size) for path in sorted(images.glob("day/*/[0-2].png"))])
        labels, confidences, _ = session.run(None, {"pixels": pixels})
        expected = api.load(run).predict(pixels)
        assert list(labels) == [prediction.label for prediction in expected]
        np.testing.assert_allclose(confidences, [prediction.confidence for prediction in expected], atol=1e-2)

    for output in (run.folder / "model.onnx", run.folder / "model.safetensors"):
        assert sdg("export", run, "--output", output).status == 2
    assert sorted(run.folder.iterdir()) == contents
    run.verify()


def test_a_graph_that_disagrees_is_not_written(sdg, shapes, tmp_path, monkeypatch):
    run = api.train(**QUICK | {"steps": 30, "optimizer": "adam", "lr": 1e-3})
    monkeypatch.setattr(export, "resample", lambda *arguments: 255 - resample(*arguments))
    result = sdg("export", run, "--output", tmp_path / "model.onnx")
    assert (result.status, "differs from PyTorch" in result.err) == (1, True)
    assert not (tmp_path / "model.onnx").exists()


def test_a_missing_extra_gives_the_install_by_path(sdg, monkeypatch):
    monkeypatch.setattr(export, "find_spec", lambda name: None)
    result = sdg("export run")
    assert (result.status, 'pip install ".[onnx]"' in result.err) == (2, True)

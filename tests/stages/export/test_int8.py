import shutil

import numpy as np
import onnx
import pytest

import sdg as api
from sdg.stages.export import int8
from sdg.stages.export.int8 import Answers, Loss
from tests.support import QUICK, untrained, write_images


def answers(held_out, junk=0.5):
    """From the probability of the first of two classes."""
    return Answers(*(np.stack([first, 1 - first], 1) for first in (np.array(held_out), np.array([junk]))))


def test_each_kind_of_loss_has_its_bound():
    before, labels = answers([0.51] * 100), np.zeros(100, int)
    one, two = (answers([0.49] * count + [0.51] * (100 - count)) for count in (1, 2))
    assert Loss.between(before, one, labels).is_bearable
    assert Loss.between(before, two, labels) == Loss.between(before, two, None) == (2, 0, 0)
    assert not Loss.between(before, two, labels).is_bearable
    assert Loss.between(before, two, 1 - labels).points == -2
    assert not Loss.between(before, answers([0.56] * 100), labels).is_bearable
    assert not Loss.between(answers([0.56] * 100), before, labels).is_bearable
    assert not Loss.between(before, answers([0.51] * 100, junk=0.56), labels).is_bearable


def ruined(proto, *_):
    proto = onnx.load_from_string(proto.SerializeToString())
    for _, weights in int8.large_layers(proto):
        weights.CopyFrom(onnx.numpy_helper.from_array(-onnx.numpy_helper.to_array(weights), weights.name))
    return proto


def test_a_form_that_loses_gives_way_to_the_next_and_the_last_to_nothing(sdg, shapes, tmp_path, monkeypatch):
    run = api.train(**QUICK | {"steps": 30, "optimizer": "adam", "lr": 1e-3})
    file, output = shutil.copy(run.folder / "model.safetensors", tmp_path), tmp_path / "model.onnx"
    new = write_images(tmp_path / "new", ["day"], seed=1)
    monkeypatch.setattr(int8, "with_int8_arithmetic", ruined)
    result = sdg("export", file, "--int8 --from", new, "--output", output)
    assert (result.status, "With int8 weights, on 18 images" in result.err) == (0, True), result.err
    written = output.read_bytes()
    assert len(written) < 0.3 * (run.folder / "model.safetensors").stat().st_size

    monkeypatch.setattr(int8, "with_int8_weights", ruined)
    result = sdg("export", file, "--int8 --from", new, "--output", output)
    assert (result.status, "nothing was written" in result.err) == (1, True)
    assert output.read_bytes() == written


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--int8", "without its run"),
        ("--from images", "Add that"),
        ("--int8 --from absent", "does not exist"),
        ("--int8 --from images/day/bar", "only 6 images"),
    ],
)
def test_int8_says_which_images_it_needs(sdg, images, tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    result = sdg("export", untrained(tmp_path / "model.safetensors"), options)
    assert (result.status, cause in result.err) == (2, True), result.err
    assert not (tmp_path / "runs" / "exports").exists()

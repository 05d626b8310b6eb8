"""Exports in other people's runtimes, each at its defaults. OpenVINO's is bf16 on a CPU that has it."""

import json
from pathlib import Path

import cv2
import numpy as np
import onnx
import onnxruntime
import openvino
import pytest
from PIL import Image

import sdg as api
from sdg.core.data.bank import to_pixels
from sdg.core.networks.familiarity import junk_images
from sdg.datasets.decode import decode
from tests.support import QUICK, write_images

FRAMES = {(32, 32): 36, (240, 320): 36, (480, 640): 18, (1280, 720): 6, (1080, 1920): 6}  # how many of each size
LEARNT = QUICK | {"steps": 40, "batch_size": 12, "optimizer": "adam", "lr": 1e-3, "weights": None, "precision": "fp32"}
MODELS = {
    "lenet": ("pad", LEARNT),
    "resnet": ("crop", LEARNT | {"backbone": "resnet10t", "lr": 3e-4, "steps": 25}),
    "vit": ("stretch", {"method": "probe", "backbone": "tiny-clip", "source": "day"}),
    "mobilenet": ("stretch", LEARNT | {"backbone": "mobilenetv3_small_050", "steps": 60}),
}


def trained(name, tmp_path):
    fit, settings = MODELS[name]
    images = write_images(tmp_path / "images", ["day"], count=40)
    api.prepare_data("shapes", images, size=24 if name == "vit" else 32, fit=fit, validation=0.3)
    return api.train(**settings)


def frames(tmp_path, fit):
    """New images of the source domain. For `crop` a frame adds to their sides, so that the shapes keep theirs."""
    paths = sorted(write_images(tmp_path / "new", ["day"], count=12, seed=1).glob("*/*/*"), key=lambda path: path.name)
    for (height, width), count in FRAMES.items():
        for path in paths[:count]:
            if fit == "stretch":
                yield np.asarray(Image.open(path).resize((width, height), Image.Resampling.BILINEAR))
                continue
            side = min(height, width)
            square = np.asarray(Image.open(path).resize((side, side), Image.Resampling.BILINEAR))
            yield np.pad(square, [((height - side) // 2,) * 2, ((width - side) // 2,) * 2, (0, 0)], "edge")


def in_onnxruntime(file):
    session = onnxruntime.InferenceSession(file)
    return lambda frame: session.run(["probabilities"], {"pixels": frame[None]})[0][0]


def in_openvino(file):
    compiled = openvino.compile_model(file, "CPU")
    return lambda frame: compiled(frame[None])["probabilities"][0]


def in_opencv(file):
    net, metadata = cv2.dnn.readNetFromONNX(str(file)), json.loads(Path(f"{file}.json").read_text())

    def run(frame):
        fitted = decode(frame, (int(metadata["size"]),) * 2, metadata["fit"])
        net.setInput(cv2.dnn.blobFromImage(cv2.cvtColor(fitted, cv2.COLOR_RGB2BGR), 1 / 255, swapRB=True))
        return net.forward()[0]

    return run


def assert_agree(run, runtimes, tmp_path):
    model, expected, answers = api.load(run), [], {name: [] for name in runtimes}
    for frame in frames(tmp_path, model.decoding.fit):
        expected += model.predict(frame)
        for name, runtime in runtimes.items():
            answers[name].append(runtime(frame))
    labels, confidences = np.array([one.label for one in expected]), [one.confidence for one in expected]
    assert min((labels == name).mean() for name in model.classes) > 0.2  # or any constant would agree
    for name, probabilities in answers.items():
        assert (np.array(model.classes)[np.argmax(probabilities, 1)] == labels).mean() >= 0.99, name
        assert np.abs(np.max(probabilities, 1) - confidences).mean() < 0.05, name


@pytest.mark.parametrize("name", ["lenet", "resnet", "vit"])
def test_every_runtime_gives_the_labels_of_predict(workspace, frozen, tmp_path, name):
    run = trained(name, tmp_path)
    full, portable = api.export(run), api.export(run, portable=True)
    runtimes = {"onnxruntime": in_onnxruntime(full), "OpenVINO": in_openvino(full), "OpenCV": in_opencv(portable)}
    assert_agree(run, runtimes, tmp_path)

    graph = onnx.load(portable).graph
    assert onnx.TensorProto.STRING not in {tensor.data_type for tensor in graph.initializer}
    [shape], side = [value.type.tensor_type.shape for value in graph.input], api.load(run).size[0]
    assert [dim.dim_value for dim in shape.dim] == [1, 3, side, side]


@pytest.mark.parametrize(("name", "operator"), [("resnet", "QuantizeLinear"), ("vit", "MatMulInteger")])
def test_int8_keeps_the_labels_and_still_rejects_junk(workspace, frozen, tmp_path, name, operator):
    run = trained(name, tmp_path)
    file = api.export(run, int8=True)
    assert operator in {node.op_type for node in onnx.load(file).graph.node}
    runtimes = {"onnxruntime": in_onnxruntime(file), "OpenVINO": in_openvino(file)}
    assert_agree(run, runtimes, tmp_path)
    assert max(runtimes["onnxruntime"](image).max() for image in to_pixels(junk_images((24, 24)))) < 0.6


def test_a_portable_mobilenet_in_int8_is_small_and_right_in_opencv(workspace, tmp_path):
    run = trained("mobilenet", tmp_path)
    file = api.export(run, portable=True, int8=True)
    assert file.stat().st_size < 0.6 * (run.folder / "model.safetensors").stat().st_size
    assert_agree(run, {"OpenCV": in_opencv(file)}, tmp_path)

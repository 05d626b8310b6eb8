"""`export`: one ONNX file that goes from the pixels of an image to its label."""

import json
import logging
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from sdg.artifacts.files import file_digest
from sdg.artifacts.kinds import MODEL
from sdg.artifacts.output import OutputKind
from sdg.artifacts.store import StrPath, is_artifact
from sdg.core.data.bank import to_float, to_pixels
from sdg.core.data.resample import resample
from sdg.core.networks.frozen import FrozenNetwork
from sdg.datasets.value_range import NO_DATA
from sdg.display.progress import say
from sdg.errors import SdgError, UserError, unknown
from sdg.jobs.job import Workspace
from sdg.models.file import find_model
from sdg.models.predictor import Model

FORMATS = ("onnx",)
OPSET = 18
# Of a probability, or relative to a depth. After resizing, a few pixels are one level away from Pillow's.
TOLERANCE, TOLERANCE_AFTER_RESIZING = 1e-3, 2e-2


class FromPixels(nn.Module):
    """A model behind its preprocessing: takes RGB (B, H, W, 3) of any size, as uint8 or as floats in its range."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        model, decoding = self.model, self.model.decoding
        images = pixels.permute(0, 3, 1, 2).float()
        if decoding.range:  # as the decoder does, it resizes before it clips
            black, white = decoding.range
            levels = torch.where(images.abs() < NO_DATA, images - black, 0) * (255 / (white - black))
            images = resample(levels, decoding.size, decoding.fit, whole_levels=False).round().clamp(0, 255)
        else:
            images = resample(images, decoding.size, decoding.fit)
        if model.size != decoding.size:
            images = resample(images, model.size, whole_levels=False)
        outputs = model(images / 255)
        if model.task == "depth":
            return (outputs[:, 0],)
        probabilities = outputs.softmax(1)
        return probabilities.argmax(1), probabilities.amax(1), probabilities


def export(workspace: Workspace, run: StrPath, format: str = "onnx", output: StrPath | None = None) -> Path:
    if format.lower() not in FORMATS:
        raise unknown("format", format, FORMATS)
    if not all(map(find_spec, ("onnx", "onnxruntime", "onnxscript"))):
        raise UserError('Export needs the onnx extra. In sdg\'s repository, run: pip install ".[onnx]"')
    file = find_model(workspace, run)
    path = Path(output).expanduser() if output else workspace.root / "exports" / f"{_default_name(file)}.onnx"
    if path.suffix.lower() != ".onnx":
        raise UserError(f"--output takes the name of a file that ends in .onnx, not {path}.")
    EXPORT.check(path)

    model = Model(file, "cpu")
    if isinstance(model.network, FrozenNetwork):
        model.network.precision = "fp32"
    content = _graph(model).SerializeToString()
    say(f"Checked with onnxruntime: the largest difference from PyTorch is {_check(content, model):.1e}")
    EXPORT.write(path, content)
    return path


def _default_name(file: Path) -> str:
    """A run's name holds its id. Any other name gets the file's digest, so that no two models share one."""
    folder = file.resolve().parent
    if file.name == MODEL and is_artifact(folder):
        return folder.name
    return f"{folder.name if file.name == MODEL else file.stem}-{file_digest(file)[:10]}"


def _is_export(path: Path) -> bool:
    import onnx
    from google.protobuf.message import DecodeError

    try:
        proto = onnx.load(path, "protobuf", load_external_data=False)
    except DecodeError:
        return False
    # Tools that rework a graph, such as a quantizer, keep its metadata and name themselves as the producer.
    return proto.producer_name == "pytorch" and {"classes", "fit"} <= {entry.key for entry in proto.metadata_props}


EXPORT = OutputKind("an ONNX file", _is_export)


def _graph(model: Model) -> Any:
    from onnx import TensorProto, helper, numpy_helper

    example = torch.zeros(2, 37, 53, 3, dtype=torch.float32 if model.decoding.range else torch.uint8)
    names = ["depth"] if model.task == "depth" else ["index", "confidence", "probabilities"]
    # The exporter reports on its own internals. Whether the result is right is settled by `_check`.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            FromPixels(model).eval(),
            (example,),
            input_names=["pixels"],
            output_names=names,
            dynamic_shapes=({0: "batch", 1: "height", 2: "width"},),
            opset_version=OPSET,
            verbose=False,
        )
    assert program
    proto = program.model_proto
    for node in proto.graph.node:
        del node.metadata_props[:]  # stack traces, with paths from this machine
    if model.classes:
        graph = proto.graph
        graph.initializer.append(numpy_helper.from_array(np.array(model.classes, object), "classes"))
        graph.node.append(helper.make_node("Gather", ["classes", "index"], ["label"]))
        graph.output[0].CopyFrom(helper.make_tensor_value_info("label", TensorProto.STRING, ["batch"]))
    decoding = {
        key: value if isinstance(value, str) else json.dumps(value) for key, value in model.decoding.dump().items()
    }
    helper.set_model_props(proto, {"classes": json.dumps(model.classes), **decoding})
    return proto


def _check(content: bytes, model: Model) -> float:
    """Compare with `predict`, on batches and sizes other than the one that was traced."""
    import onnxruntime

    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    random, (height, width) = torch.Generator().manual_seed(0), model.decoding.size
    largest = 0.0
    for count, size in ((3, (height, width)), (1, (2 * height + 5, width + 9)), (2, (height - 3, 2 * width))):
        patches = torch.randint(256, (count, 9, 9, 3), generator=random, dtype=torch.uint8)
        pixels: NDArray[Any] = np.ascontiguousarray(to_pixels(to_float(patches, size)))
        if value_range := model.decoding.range:
            pixels = np.interp(pixels, (0, 255), value_range).astype(np.float32)
        expected = model.predict(pixels, top_k=max(1, len(model.classes)))
        *answers, values = session.run(None, {"pixels": pixels})
        if model.task == "depth":
            difference = np.abs(values / np.array([one.depth for one in expected]) - 1).mean()
        else:
            difference = np.abs(values - [[one.top[name] for name in model.classes] for one in expected]).max()
        is_named = not answers or list(answers[0]) == [model.classes[number] for number in values.argmax(1)]
        if not is_named or not difference <= (TOLERANCE if size == (height, width) else TOLERANCE_AFTER_RESIZING):
            raise SdgError(
                f"onnxruntime differs from PyTorch by {difference:.1e} on {size[1]}×{size[0]} images, so nothing "
                "was written. Upgrade onnxruntime and onnxscript, or ship model.safetensors."
            )
        largest = max(largest, float(difference))
    return largest

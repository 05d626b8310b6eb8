"""The ways to put a graph's backbone in int8. Resizing, the head and familiarity stay as they are."""

import logging
import math
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_dynamic, quantize_static

from sdg.stages.export.graph import BACKBONE

# Smaller layers save little room, and the small first layers of a MobileNet lose the most by rounding.
FEWEST_WEIGHTS = 2**14
# A scale for each channel. Weights take 7 bits, so that sums cannot overflow on an x86 CPU without VNNI.
OPTIONS: dict[str, Any] = {"per_channel": True, "reduce_range": True}

Inputs = dict[str, NDArray[Any]]


def large_layers(proto: ModelProto) -> list[tuple[NodeProto, TensorProto]]:
    """With their weights."""
    weights = {tensor.name: tensor for tensor in proto.graph.initializer if math.prod(tensor.dims) >= FEWEST_WEIGHTS}
    return [
        (node, weights[node.input[1]])
        for node in proto.graph.node
        if node.name.startswith(BACKBONE) and node.op_type in ("Conv", "Gemm", "MatMul") and node.input[1] in weights
    ]


def with_int8_weights(proto: ModelProto) -> ModelProto:
    """A runtime turns them back into floats as it loads the file, so only the file's size changes."""
    proto = deepcopy(proto)
    graph = proto.graph
    for node, weights in large_layers(proto):
        if weights.data_type != TensorProto.FLOAT:  # another layer shares them
            continue
        name, values = weights.name, numpy_helper.to_array(weights)
        outputs = 0 if node.op_type == "Conv" or _attribute(node, "transB") else values.ndim - 1
        others = tuple(axis for axis in range(values.ndim) if axis != outputs)
        scales = np.abs(values).max(others, keepdims=True).clip(1e-12) / 127
        weights.CopyFrom(numpy_helper.from_array((values / scales).round().astype(np.int8), f"{name}/int8"))
        graph.initializer.append(numpy_helper.from_array(scales, f"{name}/scales"))
        graph.node.insert(0, helper.make_node("Cast", [f"{name}/int8"], [f"{name}/float"], to=TensorProto.FLOAT))
        graph.node.insert(1, helper.make_node("Mul", [f"{name}/float", f"{name}/scales"], [name]))
    return proto


def with_int8_arithmetic(proto: ModelProto, calibrating: Iterable[Inputs]) -> ModelProto | None:
    """None for a network of depthwise convolutions, which int8 would ruin and make no faster."""
    layers = large_layers(proto)
    counts = [(node.op_type, math.prod(weights.dims)) for node, weights in layers]
    if sum(count for kind, count in counts if kind == "Conv") < sum(count for kind, count in counts if kind != "Conv"):
        # A transformer's activations vary too much from image to image for scales that are fixed beforehand.
        names = [node.name for node, _ in layers if node.op_type != "Conv"]
        names += [f"{name}_MatMul" for name in names]  # what the quantizer calls a Gemm once it has split it
        return _quantized(quantize_dynamic, proto, op_types_to_quantize=["MatMul"], nodes_to_quantize=names)
    convolutions = [node for node in proto.graph.node if node.op_type == "Conv"]
    if any(_attribute(node, "group") > 1 for node in convolutions):
        return None
    return _quantized(
        quantize_static,
        proto,
        calibration_data_reader=_Reader(calibrating),
        op_types_to_quantize=["Conv"],
        nodes_to_quantize=[node.name for node in convolutions if node.name.startswith(BACKBONE)],
        activation_type=QuantType.QUInt8,
    )


def _quantized(quantize: Callable[..., None], proto: ModelProto, **options: Any) -> ModelProto:
    with tempfile.TemporaryDirectory(prefix="sdg-") as scratch, _without_advice():
        path = Path(scratch, "int8.onnx")
        quantize(deepcopy(proto), path, **OPTIONS, **options)
        result = onnx.load(path)
    result.producer_name, result.producer_version = proto.producer_name, proto.producer_version
    return with_int8_weights(result)


@contextmanager
def _without_advice() -> Iterator[None]:
    """The quantizer asks through the root logger for a preprocessing that the exporter has done."""
    level = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(level)


class _Reader(CalibrationDataReader):
    def __init__(self, inputs: Iterable[Inputs]) -> None:
        self._inputs = iter(inputs)

    def get_next(self) -> Inputs | None:
        return next(self._inputs, None)


def _attribute(node: NodeProto, name: str) -> int:
    return next((attribute.i for attribute in node.attribute if attribute.name == name), 0)

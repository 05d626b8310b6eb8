"""Where the exporter's own way of writing an operation trips another runtime, a plainer way."""

import math
from typing import Any

import numpy as np
import torch
from onnxscript import ir, opset18

op: Any = opset18  # its annotations leave out plain numbers, which it takes
OPSET = opset18.version


def _hard_sigmoid(values: Any) -> Any:
    """OpenCV takes any HardSigmoid before a Mul for a HardSwish, which silently ruins a MobileNetV3."""
    return op.Clip(op.Add(op.Mul(values, 1 / 6), 0.5), 0.0, 1.0)


def _gelu(values: Any, approximate: str = "none") -> Any:
    """The exporter's order of the factors crashes OpenCV, and so does the approximation if it is written with Tanh."""
    if approximate == "tanh":
        cubic = op.Add(values, op.Mul(op.Mul(op.Mul(values, values), values), 0.044715))
        return op.Mul(values, op.Sigmoid(op.Mul(cubic, 2 * math.sqrt(2 / math.pi))))  # (1 + tanh u) / 2 = σ(2u)
    return op.Mul(op.Mul(values, op.Add(op.Erf(op.Div(values, math.sqrt(2))), 1.0)), 0.5)


TRANSLATIONS: dict[Any, Any] = {torch.ops.aten.hardsigmoid.default: _hard_sigmoid, torch.ops.aten.gelu.default: _gelu}


def fold_split_weights(program: torch.onnx.ONNXProgram) -> None:
    """CLIP's attention splits its weights as it runs. OpenCV and the quantizer need each part as a constant."""
    graph: Any = program.model.graph
    for node in list(graph):
        whole = node.inputs[0] if node.op_type == "Split" else None
        if whole is None or whole.const_value is None:
            continue
        axis = node.attributes.get_int("axis", 0)
        ends = np.cumsum([output.shape[axis] for output in node.outputs])
        for output, part in zip(node.outputs, np.split(whole.const_value.numpy(), ends[:-1], axis), strict=True):
            constant = ir.val(f"{output.name}/constant", const_value=ir.tensor(np.ascontiguousarray(part)))
            graph.register_initializer(constant)
            output.replace_all_uses_with(constant)
    program.optimize()  # drops each Split, and folds what follows it

"""A user's model as plain data: a list of PyTorch's tensor operations, which runs without the user's code.

PyTorch's own archives will not do, since `torch.export.load` and TorchScript can unpickle. Here a file chooses only
among operations on tensors, and nothing in it is compiled or imported.
"""

import operator
import warnings
from collections.abc import Callable, Mapping
from typing import Any, TypedDict

import torch
from torch import Tensor, fx, nn

from sdg.core.networks.backbones.spec import Backbone
from sdg.core.networks.network import Blueprint, Network
from sdg.errors import UserError

# For the batch size, and for taking apart an operation's results.
_ARITHMETIC = {name: getattr(operator, name) for name in ("getitem", "add", "sub", "mul", "floordiv", "mod", "neg")}
_TAGS = {torch.Tag.core, torch.Tag.pointwise, torch.Tag.reduction}
_FAMILIES = ("linalg_", "_linalg_", "_fft_", "upsample_", "_upsample_", "adaptive_", "cum", "median", "view_as_")
_CONSTANTS = (torch.dtype, torch.layout, torch.memory_format)


class Step(TypedDict):
    operation: str
    arguments: list[Any]
    options: dict[str, Any]


class Graph(TypedDict):
    """Values are numbered: the images, then the weights, then the result of each step."""

    task: str
    weights: int
    steps: list[Step]
    output: int


Traced = tuple[Graph, dict[str, Tensor]]  # with the weights that it uses


class Operation(nn.Module):
    """A module, so that hooks see what it makes, as they do for a layer."""

    def __init__(self, step: Step) -> None:
        super().__init__()
        self.function, self.arguments, self.options = _function(step["operation"]), step["arguments"], step["options"]

    def forward(self, values: Callable[[Any], Any]) -> Any:
        return self.function(*values(self.arguments), **{key: values(each) for key, each in self.options.items()})


class GraphNetwork(Network):
    """It predicts as the traced model does, and has no blocks or cuts."""

    def __init__(self, blueprint: Blueprint, graph: Graph, weights: Mapping[str, Tensor]) -> None:
        nn.Module.__init__(self)
        self.blueprint, self.graph, self.frozen_norms = blueprint, graph, False
        self.familiarity = None
        self.backbone = Backbone(blueprint.backbone, lambda size, weights: {}, cuts=(), task=graph["task"])
        self.register_buffer("mean", torch.zeros(3, 1, 1))  # it tells the device
        self.weights = nn.ParameterList(nn.Parameter(weights[str(n)], False) for n in range(graph["weights"]))
        self.steps = nn.ModuleList(map(Operation, graph["steps"]))
        last_uses = {value: number for number, step in enumerate(graph["steps"]) for value in _values_in(step)}
        self.spent: list[list[int]] = [[] for _ in self.steps]  # the values that can be freed after each step
        for value, number in last_uses.items():
            self.spent[number].append(value)

    def forward(self, images: Tensor) -> Any:
        values: list[Any] = [images, *self.weights]
        for step, spent in zip(self.steps, self.spent, strict=True):
            values.append(step(lambda written: _read(written, values, images.device)))
            for number in spent:
                values[number] = None
        return values[self.graph["output"]] / self.temperature

    def run(self, *arguments: Any, **options: Any) -> Any:
        raise UserError("This model has layers of its own and is stored whole, so it has no features to give.")


def trace(model: nn.Module, size: tuple[int, int], task: str) -> Traced:
    """The graph of a model that is in evaluation mode on the CPU, for any batch size."""
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        example, any_batch = (torch.zeros(2, 3, *size),), ({0: torch.export.Dim.DYNAMIC},)
        program = torch.export.export(model, example, dynamic_shapes=any_batch).run_decompositions()
    *held, images = program.graph.find_nodes(op="placeholder")
    stored = {**program.state_dict, **program.constants}
    tensors = {node: stored[spec.target] for node, spec in zip(held, program.graph_signature.input_specs, strict=False)}
    [output] = (node for node in program.graph.nodes if node.name in program.graph_signature.user_outputs)

    needed = {output}
    for node in reversed(program.graph.nodes):
        needed.update(node.all_input_nodes if node in needed else ())
    weights = [node for node in held if node in needed]
    calls = [node for node in program.graph.nodes if node in needed and node.op != "placeholder"]
    numbers = {node: number for number, node in enumerate([images, *weights, *calls])}
    steps = [_step(node, numbers) for node in calls]
    graph: Graph = {"task": task, "weights": len(weights), "steps": steps, "output": numbers[output]}
    return graph, {str(number): tensors[node].detach() for number, node in enumerate(weights)}


def _step(node: fx.Node, numbers: Mapping[fx.Node, int]) -> Step:
    name = getattr(node.target, "__name__", str(node.target))
    return {
        "operation": name,
        "arguments": _written(node.args, numbers),
        "options": {key: _written(each, numbers) for key, each in node.kwargs.items()},
    }


def _written(argument: Any, numbers: Mapping[fx.Node, int]) -> Any:
    if isinstance(argument, list | tuple):
        return [_written(each, numbers) for each in argument]
    if isinstance(argument, fx.Node):
        return {"value": numbers[argument]}
    if isinstance(argument, torch.device):
        return {"device": None}
    if isinstance(argument, _CONSTANTS):
        return {"constant": str(argument).removeprefix("torch.")}
    if isinstance(argument, bool | int | float | str | None):
        return argument
    raise UserError(f"an operation takes a {type(argument).__name__}")


def _read(written: Any, values: list[Any], device: torch.device) -> Any:
    match written:
        case list():
            return [_read(each, values, device) for each in written]
        case {"value": number}:
            return values[number]
        case {"device": _}:
            return device
        case {"constant": name} if isinstance(vars(torch).get(name), _CONSTANTS):
            return vars(torch)[name]
    return written


def _values_in(written: Any) -> list[int]:
    match written:
        case {"value": number}:
            return [number]
        case {"arguments": arguments, "options": options}:
            return _values_in([arguments, *options.values()])
        case list():
            return [number for each in written for number in _values_in(each)]
    return []


def _function(name: str) -> Callable[..., Any]:
    if name in _ARITHMETIC:
        return _ARITHMETIC[name]
    if name == "view.default":  # another device may lay the same tensor out differently
        return torch.ops.aten.reshape.default
    packet, _, overload = name.partition(".")
    function = getattr(getattr(torch.ops.aten, packet, None), overload, None)
    if isinstance(function, torch._ops.OpOverload) and (_TAGS & {*function.tags} or name.startswith(_FAMILIES)):
        return function
    raise UserError(f"{name} is not among the tensor operations that a model file can hold")

"""Whether a user's model is a stock network, and its graph if it is not."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from sdg.core.engine.device import to_device
from sdg.core.engine.plain_state import has_own_code
from sdg.core.method import Method
from sdg.core.modes import eval_mode
from sdg.core.networks.architectures import build_network
from sdg.core.networks.backbones import own
from sdg.core.networks.graph import GraphNetwork, Traced, trace
from sdg.core.networks.network import Blueprint
from sdg.errors import UserError

CPU = torch.device("cpu")


@torch.no_grad()
def graph_of(method: Method) -> Traced | None:
    """None if the blueprint and the weights are enough to build the model again."""
    is_built_in = not has_own_code(method) and method.blueprint.backbone not in own.LOADED
    if is_built_in and method.scored_model is method.network:
        return None
    images = method.sources.bank.batch(method.sources.train[:3]).images.cpu()
    with eval_mode(method), _on_cpu(method), torch.random.fork_rng(devices=()):
        if _is_stock(method.scored_model, method.blueprint, images):
            return None
        _check_logits(method, images)
        return _checked_graph(method, images)


@contextmanager
def _on_cpu(method: Method) -> Iterator[None]:
    """So that the graph holds no kernel of one device."""
    attributes = [vars(layer) for layer in method.modules()]
    loose = [(each, name, value) for each in attributes for name, value in each.items() if isinstance(value, Tensor)]
    to_device(method, CPU)
    for each, name, value in loose:
        each[name] = value.cpu()
    try:
        yield
    finally:
        to_device(method, method.sources.bank.device)
        for each, name, value in loose:
            each[name] = value


def _check_logits(method: Method, images: Tensor) -> None:
    outputs, classes = method.scored_model(images), len(method.blueprint.classes)
    if classes and getattr(outputs, "shape", None) != (len(images), classes):
        raise UserError(
            f"The model of {type(method).__name__} must give one logit for each of the {classes} classes. "
            "Put your classifier in `self.network.head`, or override `predict` to give its logits."
        )


def _is_stock(model: nn.Module, blueprint: Blueprint, images: Tensor) -> bool:
    def form(module: nn.Module) -> list[object]:
        """Its classes, its tensors' shapes, and whatever was hooked on to a layer or set in place of its code."""
        layers = [
            (name, type(layer), len(layer._forward_hooks), len(layer._forward_pre_hooks), "forward" in vars(layer))
            for name, layer in module.named_modules()
        ]
        return [*layers, *((name, tensor.shape) for name, tensor in module.state_dict().items())]

    if blueprint.backbone in own.LOADED:
        return False
    stock = to_device(build_network(blueprint), CPU).eval()
    if form(stock) != form(model):
        return False
    stock.load_state_dict(model.state_dict())
    return torch.equal(stock(images), model(images))


def _checked_graph(method: Method, images: Tensor) -> Traced:
    model, blueprint = method.scored_model, method.blueprint
    try:
        graph, weights = trace(model, blueprint.size, method.task_name)
        network = GraphNetwork(blueprint, graph, weights)
        for batch in (images, images[:1]):
            expected = model(batch)
            tolerance = 1e-3 * expected.nan_to_num().abs().max().item()
            if not torch.allclose(network(batch), expected, rtol=0, atol=tolerance, equal_nan=True):
                raise UserError("its graph gives other answers than it does")
    except Exception as error:  # tracing runs the user's code, and fails in many ways
        reason = str(error).strip().partition("\n")[0][:300]
        raise UserError(
            f"The model of {type(method).__name__} cannot be stored as a graph: {reason}. In evaluation mode it must "
            "pass torch.export for any batch size: no random draw, no branch on a tensor's value, and "
            "`images.shape[0]` in place of `len(images)`."
        ) from None
    return graph, weights

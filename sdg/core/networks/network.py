"""The model that is trained and shipped: a backbone, destylization at a cut, and a head."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Literal, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sdg.core.modes import eval_mode
from sdg.core.networks.adain import Destylizer, Features
from sdg.core.networks.backbones import find_backbone
from sdg.core.networks.backbones.spec import Weights
from sdg.core.networks.depth_heads import DepthHead, GaussianDepthHead
from sdg.core.networks.familiarity import Familiarity
from sdg.core.networks.heads import GaussianHead
from sdg.core.networks.style_transfer import StyleTransfer
from sdg.core.precision import Precision, autocast, in_fp32
from sdg.errors import UserError, unknown
from sdg.settings import Added, Settings, Size, format_size

Head = Literal["linear", "gaussian", "causal"]
# The cut before the backbone, where a style-transfer network takes the place of a destylizer.
TRANSFER = "transfer"
# From a block's name and its output, to the next block's input.
Between = Callable[[str, Features], Features]


class Blueprint(Settings):
    """All that is needed to build a network again around its saved weights."""

    backbone: str
    size: Size
    classes: tuple[str, ...]
    cuts: tuple[str, ...] = ()  # the blocks that a destylizer follows
    head: Head = "linear"
    frozen_weights: Added[str | None] = None  # the SHA-256 of a backbone that has not been trained
    precision: Added[Precision] = "fp32"  # of a finished network's backbone. In training, the engine decides


class Trained(dict[str, Tensor]):
    """The weights of a whole `Network`, for another to start from."""

    def __init__(self, state: Weights, blueprint: Blueprint) -> None:
        super().__init__(state)
        self.blueprint = blueprint

    def part(self, name: str) -> dict[str, Tensor]:
        return {key.removeprefix(f"{name}."): tensor for key, tensor in self.items() if key.startswith(f"{name}.")}


class Network(nn.Module):
    """Takes RGB images in [0, 1]. `run` goes from any cut to a later one, and the pieces equal the whole."""

    mean: Tensor
    std: Tensor
    temperature = 1.0  # of a finished classifier, which also has its `familiarity`
    dropout = 0.0  # on the features that leave the last block, in training

    def __init__(self, blueprint: Blueprint, weights: Weights | None = None) -> None:
        super().__init__()
        self.blueprint = blueprint
        self.backbone = find_backbone(blueprint.backbone)
        self.backbone.check_size(blueprint.backbone, blueprint.size, blueprint.cuts)
        self.frozen_norms = False
        self.familiarity: Familiarity | None = None
        self.register_buffer("mean", torch.tensor(self.backbone.mean).view(3, 1, 1))
        self.register_buffer("std", torch.tensor(self.backbone.std).view(3, 1, 1))
        self.blocks = nn.ModuleDict({TRANSFER: StyleTransfer()} if TRANSFER in blueprint.cuts else {})
        self.blocks.update(self.backbone.build(blueprint.size, None if isinstance(weights, Trained) else weights))
        if self.backbone.renamed:
            self.blocks.register_load_state_dict_pre_hook(partial(_rename, self.backbone.renamed))
        self.destylizers = nn.ModuleDict()

        # One blank image tells the width at every cut, so backbones need not declare it.
        outputs = self.outputs_of_blocks(torch.zeros(1, 3, *blueprint.size))
        for name, features in outputs.items():
            if name in blueprint.cuts and name != TRANSFER:
                self.destylizers[name] = Destylizer(features, self.backbone.channel_dim)
        *_, last = outputs.values()
        self.width = last.shape[1]
        self.head = self._head()
        self._trained_cuts: set[str] = set()
        if isinstance(weights, Trained):
            self._inherit(weights)

    def _inherit(self, trained: Trained) -> None:
        """The backbone, the destylizers at the same cuts, and the head if it is for the same classes."""
        own, theirs = self.blueprint, trained.blueprint
        if own.backbone != theirs.backbone:
            raise UserError(f"The starting weights are of {theirs.backbone}. Use --backbone {theirs.backbone}.")
        if self.backbone.renamed:
            _rename(self.backbone.renamed, self.blocks, trained, "blocks.")
        self._trained_cuts = {cut for cut in self.destylizers if cut in theirs.cuts}
        parts = [f"blocks.{name}" for name in self.blocks if name != TRANSFER]
        parts += [f"destylizers.{cut}" for cut in self._trained_cuts]
        parts += ["head"] if (own.classes, own.head) == (theirs.classes, theirs.head) else []
        for name in parts:
            part, state = self.get_submodule(name), trained.part(name)
            if own.size != theirs.size and any(
                state[key].shape != each.shape for key, each in part.state_dict().items()
            ):
                size = format_size(theirs.size)
                raise UserError(f"These weights of {own.backbone} fit only images of {size} px. Use --set size={size}.")
            part.load_state_dict(state)

    def _head(self) -> nn.Module:
        if self.backbone.task == "depth":
            return (GaussianDepthHead if self.blueprint.head == "gaussian" else DepthHead)(self.width)
        classes = len(self.blueprint.classes)
        if self.blueprint.head == "gaussian":
            return GaussianHead(self.width, self.backbone.hidden, classes)
        return nn.Linear(self.width, classes)

    def forward(self, images: Tensor) -> Any:
        features = self.features(images)
        return self.calibrated(self.decide(images, features), features)

    def features(self, images: Tensor) -> Tensor:
        if self.blueprint.precision == "fp32":
            return self.run(images)
        with autocast(self.blueprint.precision, images.device):
            return in_fp32(self.run(images))

    def decide(self, images: Tensor, features: Tensor) -> Any:
        return self.head(features)

    def calibrated(self, outputs: Any, features: Tensor) -> Any:
        if self.temperature != 1:
            outputs = outputs / self.temperature
        return self.familiarity(outputs, features) if self.familiarity else outputs

    def run(
        self, inputs: Any, after: str | None = None, until: str | None = None, between: Between | None = None
    ) -> Any:
        """From images, or from what leaves the block `after`, to the end or to what leaves the block `until`.

        `between` follows each block, in place of `destylize`.
        """
        features = self.normalise(inputs) if after is None else inputs
        for name in self._span(after, until):
            features = (between or self.destylize)(name, self.blocks[name](features))
        return F.dropout(features, self.dropout, self.training) if self.dropout and until is None else features

    def destylize(self, block: str, features: Features) -> Features:
        return self.destylizers[block](features) if block in self.destylizers else features

    @torch.no_grad()
    def outputs_of_blocks(self, images: Tensor) -> dict[str, Any]:
        """What leaves each block in evaluation mode, with no destylizer at work."""
        outputs: dict[str, Features] = {}
        with eval_mode(self):
            self.run(images, between=outputs.setdefault)
        return outputs

    def comparable(self, features: Features, cut: str) -> Features:
        """What leaves a cut, on the scale for which the alignment's weight is meant."""
        destylizer = self.destylizers[cut] if cut in self.destylizers else None
        return destylizer.in_units(features) if isinstance(destylizer, Destylizer) else features

    def normalise(self, images: Tensor) -> Tensor:
        standard = torch.addcmul(-self.mean / self.std, images, 1 / self.std)  # one pass over the images
        return standard.contiguous(memory_format=torch.channels_last)

    def parameters_in(self, after: str | None = None, until: str | None = None) -> Iterator[nn.Parameter]:
        """The parameters that `run` uses over the same span, and the head's if it reaches the end."""
        for name in self._span(after, until):
            yield from self.blocks[name].parameters()
            if name in self.destylizers:
                yield from self.destylizers[name].parameters()
        if until is None:
            yield from self.head.parameters()

    @torch.no_grad()
    def match_styles(self, images: Tensor) -> None:
        """Start each new destylizer at the average style of `images`, which later layers already expect."""

        def match(block: str, features: Features) -> Features:
            if block in self.destylizers and block not in self._trained_cuts:
                destylizer = self.destylizers[block]
                assert isinstance(destylizer, Destylizer)
                destylizer.match(features)
            return features

        with eval_mode(self):
            self.run(images, between=match)

    def freeze(self, until: str) -> None:
        """Hold the backbone's blocks up to that one, or `all` of them, as they are. Destylizers still learn."""
        names = [name for name in self.blocks if name != TRANSFER]
        if until not in (*names, "all"):
            raise unknown(f"{self.blueprint.backbone} block to freeze", until, [*names, "all"])
        for name in names if until == "all" else names[: names.index(until) + 1]:
            self.blocks[name].requires_grad_(False).eval()

    def batch_norms(self) -> list[nn.BatchNorm2d]:
        return [layer for layer in self.modules() if isinstance(layer, nn.BatchNorm2d)]

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for layer in self.batch_norms() if self.frozen_norms else ():
            layer.eval()
        return self

    def _span(self, after: str | None, until: str | None) -> list[str]:
        names = list(self.blocks)
        return names[names.index(after) + 1 if after else 0 : names.index(until) + 1 if until else None]


def _rename(renamed: Callable[[str], str], _: nn.Module, state: dict[str, Tensor], prefix: str, *__: Any) -> None:
    """In place, as a hook of `load_state_dict` must, so that older model files and checkpoints both load."""
    for key in [key for key in state if key.startswith(prefix)]:
        state[prefix + renamed(key.removeprefix(prefix))] = state.pop(key)

"""AlexNet and VGG: a chain of convolutions, then two wide dense layers. Weights are in torchvision's layout."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sdg.core.networks.backbones.loading import unwrapped
from sdg.core.networks.backbones.spec import Backbone, Blocks, Weights
from sdg.settings import MAX_SIDE

DENSE = 4096
FIRST = "features.0.weight"
VGG_WIDTHS = (64, 128, 256, 512, 512)
VGG11_DEPTHS, VGG19_DEPTHS = (1, 1, 2, 2, 2), (2, 2, 4, 4, 4)


def vgg_names(depths: Sequence[int]) -> list[str]:
    names = []
    for stage, depth in enumerate(depths, 1):
        names += [f"{kind}{stage}_{number}" for number in range(1, depth + 1) for kind in ("conv", "relu")]
        names.append(f"pool{stage}")
    return names


def vgg_layers(names: Sequence[str]) -> Blocks:
    layers: Blocks = {}
    width = 3
    for name in names:
        if name.startswith("conv"):
            stage = int(name.removeprefix("conv").partition("_")[0])
            convolution = nn.Conv2d(width, VGG_WIDTHS[stage - 1], 3, padding=1)
            width = convolution.out_channels
            nn.init.kaiming_normal_(convolution.weight, nonlinearity="relu")
            layers[name] = convolution
        else:
            # Not in place: what a convolution gives may be a cut, which the alignment still needs.
            layers[name] = nn.ReLU() if name.startswith("relu") else nn.MaxPool2d(2)
    return layers


def _dense_block(
    layers: Sequence[nn.Module], size: tuple[int, int], side: int, names: Sequence[str], weights: Weights | None
) -> nn.Module:
    """The dense layers that follow `layers`, with the weights loaded into both.

    The original stretches a map smaller than `side`² up to that size. Here the stretch is folded into the first
    layer's weights, which gives the same result with up to 49 times fewer of them.
    """
    features = nn.Sequential(*layers)
    with torch.no_grad():
        _, channels, height, width = features(torch.zeros(1, 3, *size)).shape
    grid = min(height, side), min(width, side)
    first, second = nn.Linear(channels * grid[0] * grid[1], DENSE), nn.Linear(DENSE, DENSE)
    if weights is not None:
        state = {key: value for key, value in weights.items() if key.startswith("features.")}
        for ours, theirs in zip(("first", "second"), names, strict=True):
            state |= {key.replace(theirs, ours): value for key, value in weights.items() if key.startswith(theirs)}
        if "first.weight" in state and state["first.weight"].numel() == DENSE * channels * side * side:
            state["first.weight"] = _fold_stretch(state["first.weight"], grid, side)
        if "second.weight" in state:
            state["second.weight"] = state["second.weight"].flatten(1)
        nn.ModuleDict({"features": features, "first": first, "second": second}).load_state_dict(state)
    pool = nn.Identity() if grid == (height, width) else nn.AdaptiveAvgPool2d(grid)
    return nn.Sequential(pool, nn.Flatten(), first, nn.ReLU(), nn.Dropout(), second, nn.ReLU())


def _fold_stretch(weight: Tensor, grid: tuple[int, int], side: int) -> Tensor:
    stretch = F.adaptive_avg_pool2d(torch.eye(grid[0] * grid[1]).view(-1, *grid), side).flatten(1)
    return (weight.float().reshape(-1, side * side) @ stretch.T).view(DENSE, -1)


def _build_vgg11(size: tuple[int, int], weights: Weights | None) -> Blocks:
    layers = vgg_layers(vgg_names(VGG11_DEPTHS))
    weights = None if weights is None else unwrapped(weights, FIRST)
    # timm's copy on the hub holds the dense layers as convolutions, under other names.
    is_timm = weights is not None and "pre_logits.fc1.weight" in weights
    names = ("pre_logits.fc1", "pre_logits.fc2") if is_timm else ("classifier.0", "classifier.3")
    return layers | {"dense": _dense_block(list(layers.values()), size, 7, names, weights)}


def _build_alexnet(size: tuple[int, int], weights: Weights | None) -> Blocks:
    stages = {
        "stage1": nn.Sequential(nn.Conv2d(3, 64, 11, 4, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2)),
        "stage2": nn.Sequential(nn.Conv2d(64, 192, 5, padding=2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2)),
        "stage3": nn.Sequential(nn.Conv2d(192, 384, 3, padding=1), nn.ReLU(inplace=True)),
        "stage4": nn.Sequential(nn.Conv2d(384, 256, 3, padding=1), nn.ReLU(inplace=True)),
        "stage5": nn.Sequential(nn.Conv2d(256, 256, 3, padding=1), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2)),
    }
    weights = None if weights is None else unwrapped(weights, FIRST)
    layers = [layer for stage in stages.values() for layer in stage]
    return {**stages, "dense": _dense_block(layers, size, 6, ("classifier.1", "classifier.4"), weights)}


VGG11 = Backbone(
    "VGG11 with torchvision's ImageNet weights",
    _build_vgg11,
    cuts=tuple(vgg_names(VGG11_DEPTHS)[:-1]),
    sides=range(32, MAX_SIDE + 1),
    pretrained="timm/vgg11.tv_in1k",
)

ALEXNET = Backbone(
    "AlexNet, from a local file of torchvision's weights",
    _build_alexnet,
    cuts=("stage1", "stage2", "stage3", "stage4", "stage5"),
    sides=range(63, MAX_SIDE + 1),
    cut_sides={"stage5": 95},
)

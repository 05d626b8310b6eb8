"""ResNet (He et al. 2016), named as torchvision's weights are. Importing timm's would double a command's start-up."""

from functools import partial

from torch import Tensor, nn
from torch.nn import functional as F

from sdg.core.networks import winograd
from sdg.core.networks.backbones.loading import load_into
from sdg.core.networks.backbones.spec import Backbone, Blocks, Weights

STAGES = ("layer1", "layer2", "layer3", "layer4")
BLOCKS = {18: (2, 2, 2, 2), 50: (3, 4, 6, 3)}


def _normalised(inputs: int, outputs: int, side: int, stride: int = 1) -> tuple[nn.Conv2d, nn.BatchNorm2d]:
    return nn.Conv2d(inputs, outputs, side, stride, side // 2, bias=False), nn.BatchNorm2d(outputs)


def _convolve(features: Tensor, convolution: nn.Module, norm: nn.Module) -> Tensor:
    """In training, a frozen batch norm is folded into the kernel, which saves its passes over the maps both ways."""
    if not convolution.training or type(convolution) is not nn.Conv2d or type(norm) is not nn.BatchNorm2d:
        return norm(convolution(features))
    direct = partial(F.conv2d, stride=convolution.stride, padding=convolution.padding)
    convolve = winograd.convolve if winograd.is_faster(features, convolution) else direct
    if norm.training:
        return norm(convolve(features, convolution.weight))
    gain = norm.weight * (norm.get_buffer("running_var") + norm.eps).rsqrt()
    kernel, bias = convolution.weight * gain.view(-1, 1, 1, 1), norm.bias - gain * norm.get_buffer("running_mean")
    return convolve(features, kernel, bias)


class Chain(nn.Sequential):
    """A convolution, its batch norm, and any further layers."""

    def forward(self, features: Tensor) -> Tensor:
        convolution, norm, *others = self
        features = _convolve(features, convolution, norm)
        for layer in others:
            features = layer(features)
        return features


class Residual(nn.Module):
    """A basic block, or a bottleneck if `width` is less than `outputs`."""

    def __init__(self, inputs: int, width: int, outputs: int, stride: int) -> None:
        super().__init__()
        basic = [(inputs, width, 3, stride), (width, outputs, 3)]
        bottleneck = [(inputs, width, 1), (width, width, 3, stride), (width, outputs, 1)]
        shapes = bottleneck if width < outputs else basic
        self.numbers = range(1, len(shapes) + 1)
        for number, shape in zip(self.numbers, shapes, strict=True):
            convolution, norm = _normalised(*shape)
            self.add_module(f"conv{number}", convolution)
            self.add_module(f"bn{number}", norm)
        nn.init.zeros_(norm.weight)  # so that a block starts as its shortcut
        self.downsample = Chain(*_normalised(inputs, outputs, 1, stride)) if inputs != outputs else nn.Identity()

    @property
    def layers(self) -> list[tuple[nn.Conv2d, nn.BatchNorm2d]]:
        return [(getattr(self, f"conv{number}"), getattr(self, f"bn{number}")) for number in self.numbers]

    def forward(self, features: Tensor) -> Tensor:
        branch = features
        for number, (convolution, norm) in enumerate(self.layers):
            branch = _convolve(branch.relu_() if number else branch, convolution, norm)
        return branch.add_(self.downsample(features)).relu_()


def _build(depth: int, size: tuple[int, int], weights: Weights | None) -> Blocks:
    inputs = 64
    convolution, norm = _normalised(3, inputs, 7, 2)
    stages: Blocks = {}
    for level, (name, count) in enumerate(zip(STAGES, BLOCKS[depth], strict=True)):
        width = 64 << level
        outputs = width if depth < 50 else 4 * width
        first = Residual(inputs, width, outputs, 2 if level else 1)
        stages[name] = nn.Sequential(first, *(Residual(outputs, width, outputs, 1) for _ in range(count - 1)))
        inputs = outputs
    whole = nn.ModuleDict({"conv1": convolution, "bn1": norm, **stages})
    nn.Linear(inputs, 1000)  # ImageNet's head is never used, but the random start of a seed depends on its draws
    for layer in whole.modules():
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
    load_into(whole, weights)
    # Pooling commutes with ReLU, and leaves it a quarter of the work.
    stem = Chain(convolution, norm, nn.MaxPool2d(3, 2, 1), nn.ReLU(inplace=True))
    return {"stem": stem, **stages, "pool": nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten())}


def resnet(depth: int) -> Backbone:
    return Backbone(
        f"ResNet-{depth} with torchvision's V1 ImageNet weights, as in the papers",
        partial(_build, depth),
        cuts=STAGES,
        collapsing_cuts=("layer4",),
        cut_sides={"layer2": 9, "layer3": 17, "layer4": 33},
        pretrained=f"timm/resnet{depth}.tv_in1k",
    )

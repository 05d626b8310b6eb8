"""WideResNet-16-4 (Zagoruyko and Komodakis 2016), the backbone of the CIFAR-10-C benchmark."""

from torch import Tensor, nn

from sdg.core.networks.backbones.loading import loaded
from sdg.core.networks.backbones.spec import Backbone, Blocks, Weights


def _convolution(inputs: int, outputs: int, side: int, stride: int = 1) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, side, stride, side // 2, bias=False)
    nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
    return layer


def _activation(width: int) -> nn.Module:
    return nn.Sequential(nn.BatchNorm2d(width), nn.ReLU(inplace=True))


class Residual(nn.Module):
    """A pre-activation block. Where the width changes, the shortcut starts after the activation."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.activation = _activation(inputs)
        first, second = _convolution(inputs, outputs, 3, stride), _convolution(outputs, outputs, 3)
        self.branch = nn.Sequential(first, _activation(outputs), second)
        self.shortcut = _convolution(inputs, outputs, 1, stride) if inputs != outputs else None

    def forward(self, features: Tensor) -> Tensor:
        activated = self.activation(features)
        return self.branch(activated) + (self.shortcut(activated) if self.shortcut else features)


def _build(size: tuple[int, int], weights: Weights | None) -> Blocks:
    def stage(inputs: int, outputs: int, stride: int) -> nn.Module:
        return nn.Sequential(Residual(inputs, outputs, stride), Residual(outputs, outputs))

    blocks: Blocks = {
        "conv1": _convolution(3, 16, 3),
        "block1": stage(16, 64, 1),
        "block2": stage(64, 128, 2),
        "block3": stage(128, 256, 2),
        "pool": nn.Sequential(_activation(256), nn.AdaptiveAvgPool2d(1), nn.Flatten()),
    }
    return loaded(blocks, weights)


WIDE_RESNET = Backbone(
    "WideResNet-16-4, for 32 px images, trained from scratch",
    _build,
    cuts=("conv1", "block1", "block2", "block3"),
    from_scratch=True,
    hidden=256,
    mean=(0.5, 0.5, 0.5),
    std=(0.5, 0.5, 0.5),
    defaults={
        "optimizer": "sgd",
        "lr": 0.1,
        "batch_size": 128,
        "schedule": "cosine",
        "stylizer_lr": 0.001,
        "blend": 0.8,
    },
)

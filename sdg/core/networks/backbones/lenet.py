from torch import nn

from sdg.core.networks.backbones.loading import loaded
from sdg.core.networks.backbones.spec import Backbone, Blocks, Weights


def _build(size: tuple[int, int], weights: Weights | None) -> Blocks:
    # Twice over, a 5×5 convolution takes 4 px off a side and a pooling halves it.
    height, width = (((side - 4) // 2 - 4) // 2 for side in size)
    blocks: Blocks = {
        "conv1": nn.Conv2d(3, 64, 5),
        "relu1": nn.ReLU(),
        "pool1": nn.MaxPool2d(2),
        "conv2": nn.Conv2d(64, 128, 5),
        "relu2": nn.ReLU(),
        "pool2": nn.MaxPool2d(2),
        "dense": nn.Sequential(nn.Flatten(), nn.Linear(128 * height * width, 1024), nn.ReLU()),
    }
    return loaded(blocks, weights)


LENET = Backbone(
    "The small network of the Digits benchmark, trained from scratch",
    _build,
    cuts=("conv1", "relu1", "pool1", "conv2", "relu2", "pool2"),
    sides=range(16, 129),
    cut_sides={"pool2": 20},
    from_scratch=True,
    hidden=1024,
    mean=(0.0, 0.0, 0.0),
    std=(1.0, 1.0, 1.0),
    defaults={"optimizer": "sgd", "lr": 0.01, "schedule": "cosine", "blend": 1.0},
)

from functools import partial

from torch import nn

from sdg.core.networks.backbones.spec import Backbone, Blocks, Weights

STAGES = ("layer1", "layer2", "layer3", "layer4")


def _build(name: str, size: tuple[int, int], weights: Weights | None) -> Blocks:
    import timm

    model: nn.Module = timm.create_model(name)
    if weights is not None:
        model.load_state_dict(weights)
    parts = dict(model.named_children())
    # Pooling commutes with ReLU, and leaves it a quarter of the work.
    stem = nn.Sequential(parts["conv1"], parts["bn1"], parts["maxpool"], parts["act1"])
    return {"stem": stem, **{stage: parts[stage] for stage in STAGES}, "pool": parts["global_pool"]}


def resnet(depth: int) -> Backbone:
    return Backbone(
        f"ResNet-{depth} with torchvision's V1 ImageNet weights, as in the papers",
        partial(_build, f"resnet{depth}"),
        cuts=STAGES,
        collapsing_cuts=("layer4",),
        cut_sides={"layer2": 9, "layer3": 17, "layer4": 33},
        pretrained=f"timm/resnet{depth}.tv_in1k",
    )

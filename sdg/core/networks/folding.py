"""At inference a batch norm is a fixed scale and shift, which the convolution before it can apply for free."""

from itertools import pairwise

from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval


def fold_batch_norms(network: nn.Module) -> None:
    """Changes a network in evaluation mode in place."""
    for parent in list(network.modules()):
        # Only here is the order of the layers known to be the order in which they run.
        if type(parent) is nn.Sequential or type(parent).__module__ == "timm.models.resnet":
            for (first, convolution), (second, norm) in pairwise(list(parent.named_children())):
                if type(convolution) is nn.Conv2d and type(norm) is nn.BatchNorm2d and norm.track_running_stats:
                    setattr(parent, first, fuse_conv_bn_eval(convolution, norm))
                    setattr(parent, second, nn.Identity())

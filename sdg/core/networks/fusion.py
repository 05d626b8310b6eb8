"""A trained network rewritten for inference. It still computes in fp32, and gives the same answers within rounding."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from sdg.core.networks.backbones.resnet import Residual
from sdg.core.networks.network import Network
from sdg.core.networks.winograd import Winograd, is_worth_it


class FusedConvolution(nn.Module):
    """A convolution with its batch norm folded in, then a shortcut and a ReLU."""

    def __init__(self, convolution: nn.Conv2d, norm: nn.BatchNorm2d | None = None, relu: bool = False) -> None:
        super().__init__()
        self.layer = layer = fuse_conv_bn_eval(convolution, norm) if norm else convolution
        self.relu = relu
        self.geometry = layer.padding, layer.stride, layer.dilation, layer.groups
        self.is_dense_3x3 = (layer.kernel_size, *self.geometry) == ((3, 3), (1, 1), (1, 1), (1, 1), 1)
        self.packed: Tensor | None = None
        self.winograd: Winograd | None = None

    def forward(self, maps: Tensor, shortcut: Tensor | None = None) -> Tensor:
        # Torch 2.11 cannot fuse a shortcut of one position, whose layout is ambiguous.
        is_ambiguous = shortcut is not None and shortcut.is_contiguous()
        if maps.device.type != "cpu" or is_ambiguous or not torch.backends.mkldnn.is_available():
            result = self.layer(maps)
        elif self.is_dense_3x3 and is_worth_it(maps):
            self.winograd = self.winograd or Winograd(self.layer.weight)
            result = self.winograd(maps)
            if self.layer.bias is not None:
                result += self.layer.bias.view(-1, 1, 1)
        else:
            return self._in_one_pass(maps, shortcut)
        if shortcut is not None:
            result += shortcut
        return result.relu_() if self.relu else result

    def _in_one_pass(self, maps: Tensor, shortcut: Tensor | None) -> Tensor:
        ops = torch.ops.mkldnn
        if self.packed is None:  # oneDNN would otherwise copy the weights into its own layout at every call
            self.packed = ops._reorder_convolution_weight(self.layer.weight, *self.geometry, maps.shape)
        arguments, activation = (self.packed, self.layer.bias, *self.geometry), "relu" if self.relu else None
        if shortcut is None:
            return ops._convolution_pointwise(maps, *arguments, activation or "none", [], "")
        return ops._convolution_pointwise.binary(maps, shortcut, *arguments, "add", None, activation, [], "")


class FusedResidual(nn.Module):
    def __init__(self, block: Residual) -> None:
        super().__init__()
        *branch, last = (FusedConvolution(*pair, relu=True) for pair in block.layers)
        self.branch, self.last, self.shortcut = nn.Sequential(*branch), last, _fused_chain(block.downsample)

    def forward(self, maps: Tensor) -> Tensor:
        return self.last(self.branch(maps), self.shortcut(maps))


def fuse(network: Network) -> None:
    """In place, and for good: the network can no longer be trained, moved, saved or exported."""
    if network.backbone.cuts:  # a whole timm model may reach into its layers in any way
        network.blocks.update({name: _fused_chain([block]) for name, block in network.blocks.items()})


def _fused_chain(layers: Iterable[nn.Module]) -> nn.Module:
    chain: list[nn.Module] = []
    for layer in layers:
        last = chain[-1] if chain else None
        if isinstance(last, FusedConvolution) and not last.relu and type(layer) is nn.BatchNorm2d:
            chain[-1] = FusedConvolution(last.layer, layer)
        elif isinstance(last, FusedConvolution) and type(layer) is nn.ReLU:
            last.relu = True
        else:
            chain.append(_fused(layer))
    return nn.Sequential(*chain)


def _fused(module: nn.Module) -> nn.Module:
    if type(module) is nn.Conv2d and module.padding_mode == "zeros" and not isinstance(module.padding, str):
        return FusedConvolution(module)
    if type(module) is nn.Sequential:
        return _fused_chain(module)
    if isinstance(module, Residual):
        return FusedResidual(module)
    for name, child in module.named_children():
        if type(child) is nn.Sequential:
            setattr(module, name, _fused_chain(child))
    return module

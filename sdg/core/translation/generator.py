"""The image-to-image generator of CycleGAN (Zhu et al. 2017), numbered as its checkpoints are."""

import torch
from torch import Tensor, nn

from sdg.core.networks.instance_norm import standardise


class Norm(nn.Module):
    """Instance norm. With `styles`, each has its own scale and shift, and every image picks one."""

    def __init__(self, channels: int, styles: int = 0) -> None:
        super().__init__()
        # Styles that start apart give the layers something to tell them by from the first step.
        self.affine = nn.Parameter(0.3 * torch.randn(styles, 2, channels, 1, 1)) if styles else None

    def forward(self, maps: Tensor, styles: Tensor | None = None) -> Tensor:
        maps = standardise(maps)
        if self.affine is None:
            return maps
        scale, shift = self.affine[styles].to(maps.dtype).unbind(1)
        return torch.addcmul(shift, maps, 1 + scale)


class Layers(nn.ModuleList):
    def forward(self, maps: Tensor, styles: Tensor | None) -> Tensor:
        for layer in self:
            maps = layer(maps, styles) if isinstance(layer, Norm | Residual) else layer(maps)
        return maps


class Residual(nn.Module):
    def __init__(self, channels: int, styles: int) -> None:
        super().__init__()

        def convolution() -> list[nn.Module]:
            return [nn.ReflectionPad2d(1), nn.Conv2d(channels, channels, 3), Norm(channels, styles)]

        self.conv_block = Layers([*convolution(), nn.ReLU(), *convolution()])

    def forward(self, maps: Tensor, styles: Tensor | None) -> Tensor:
        return maps + self.conv_block(maps, styles)


class Generator(nn.Module):
    """Images in [0, 1] to images in [0, 1] of the same size. With `styles`, it draws in the one asked for."""

    def __init__(self, width: int, blocks: int, styles: int = 0) -> None:
        super().__init__()

        def activated(layer: nn.Conv2d | nn.ConvTranspose2d) -> list[nn.Module]:
            return [layer, Norm(layer.out_channels, styles), nn.ReLU()]

        layers = [nn.ReflectionPad2d(3), *activated(nn.Conv2d(3, width, 7))]
        for channels in (width, 2 * width):
            layers += activated(nn.Conv2d(channels, 2 * channels, 3, stride=2, padding=1))
        layers += [Residual(4 * width, styles) for _ in range(blocks)]
        for channels in (2 * width, width):
            layers += activated(nn.ConvTranspose2d(2 * channels, channels, 3, stride=2, padding=1, output_padding=1))
        self.model = Layers([*layers, nn.ReflectionPad2d(3), nn.Conv2d(width, 3, 7)])
        initialise(self)

    def forward(self, images: Tensor, styles: Tensor | None = None) -> Tensor:
        signed = (2 * images - 1).contiguous(memory_format=torch.channels_last)
        # The layers round each side up to a multiple of 4.
        result = self.model(signed, styles)[:, :, : images.shape[2], : images.shape[3]]
        if result.requires_grad:
            # On a blank image every instance norm magnifies the gradient by 1/√ε, until it overflows.
            blank = (images.amax((2, 3)) - images.amin((2, 3))).amax(1) < 1e-3
            result = torch.where(blank.view(-1, 1, 1, 1), result.detach(), result)
        return (2 * result.float()).sigmoid()  # which is tanh, moved to [0, 1]


def initialise(network: nn.Module) -> None:
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
            nn.init.normal_(layer.weight, std=0.02)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)

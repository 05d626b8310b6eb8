"""What StyDeSty's ablations use instead of the stylizer. Each is called like `Stylizer`."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sdg.core.data.operations import OPERATIONS


class Unchanged(nn.Module):
    def forward(self, images: Tensor, fresh: bool = True) -> Tensor:
        return images


class AutoAugment(nn.Module):
    """The ImageNet policy of Cubuk et al. (2019): each image draws one of 25 pairs of operations."""

    policy: Tensor  # (25, 2, 3): the operation's number, its probability and its strength

    def __init__(self) -> None:
        super().__init__()
        from torchvision import transforms

        names = list(OPERATIONS)
        pairs = transforms.AutoAugment(transforms.AutoAugmentPolicy.IMAGENET).policies
        # torchvision's levels run from 0 to 9.
        table = [[(names.index(name), chance, (level or 0) / 9) for name, chance, level in pair] for pair in pairs]
        self.register_buffer("policy", torch.tensor(table), persistent=False)

    def forward(self, images: Tensor, fresh: bool = True) -> Tensor:
        drawn = self.policy[torch.randint(len(self.policy), (len(images),), device=images.device)]
        for number, chance, strength in drawn.permute(1, 2, 0)[..., None, None, None]:
            applies, sign = torch.rand_like(chance) < chance, torch.randn_like(chance).sign()
            for index, operation in enumerate(OPERATIONS.values()):
                images = torch.where(applies & (number == index), operation(images, strength, sign), images)
        return images


class Dcgan(nn.Module):
    """A DCGAN generator (Radford et al. 2016). Its input is noise beside the encoded image, so that labels hold."""

    NOISE, WIDTHS = 16, (3, 32, 64, 128)

    def __init__(self, blend: float) -> None:
        super().__init__()
        self.blend = blend
        self.encoder, self.generator = nn.Sequential(), nn.Sequential()
        for narrow, wide in pairwise(self.WIDTHS):
            self.encoder.extend([nn.Conv2d(narrow, wide, 4, 2, 1, bias=False), nn.BatchNorm2d(wide), nn.LeakyReLU(0.2)])
        for wide, narrow in pairwise((self.WIDTHS[-1] + self.NOISE, *self.WIDTHS[-2::-1])):
            self.generator.append(nn.ConvTranspose2d(wide, narrow, 4, 2, 1, bias=False))
            self.generator.extend([nn.BatchNorm2d(narrow), nn.ReLU()] if narrow > 3 else [nn.Tanh()])

    def forward(self, images: Tensor, fresh: bool = True) -> Tensor:
        code = self.encoder(2 * images - 1)
        noise = torch.randn_like(code[:, : self.NOISE, :1, :1]).expand(-1, -1, *code.shape[2:])
        drawn = F.interpolate(self.generator(torch.cat([code, noise], 1)).float(), images.shape[2:], mode="bilinear")
        return torch.lerp(images, (drawn + 1) / 2, self.blend)

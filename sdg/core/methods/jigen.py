import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from sdg.core.data.bank import Batch
from sdg.core.data.colour import grey
from sdg.core.method import Method, MethodSettings
from sdg.settings import Fraction

GRID = 3


class JiGenSettings(MethodSettings):
    puzzles: int = Field(30, gt=0, le=1000)
    """How many orders of the nine tiles there are to tell apart, besides the right one."""
    ordered: Fraction = 0.9
    """Share of the images that are left in order. The rest draw any order, the right one included."""
    puzzle_weight: float = Field(0.7, ge=0)
    """Weight of the loss for naming the order."""
    grey_tiles: Fraction = 0.1
    """Share of the tiles that lose their colour."""


class JiGen(Method):
    """Learns to solve jigsaw puzzles of the images while it learns their classes (Carlucci et al. 2019)."""

    Settings = JiGenSettings
    settings: JiGenSettings
    revision = 2
    replayable = splittable = True
    trains_on = ("colour",)
    orders: Tensor

    def setup(self) -> None:
        self.register_buffer("orders", distant_orders(self.settings.puzzles))
        self.solver = nn.Linear(self.network.width, len(self.orders))

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        images, puzzles = self.shuffle(batch.images, self.settings.ordered)
        features = self.network.run(images)
        errors = F.cross_entropy(self.network.head(features).float(), batch.labels, reduction="none")
        whole = puzzles == 0  # a shuffled image may no longer show its class
        return {
            "task": (errors * whole).sum() / whole.sum().clamp_min(1),
            "puzzle": self.settings.puzzle_weight * F.cross_entropy(self.solver(features).float(), puzzles),
        }

    def inputs(self, batch: Batch) -> Tensor:
        return self.shuffle(batch.images, self.settings.ordered)[0]

    def illustrate(self, batch: Batch) -> list[tuple[str, Tensor]]:
        return [("shuffled", self.shuffle(batch.images, ordered=0)[0]) for _ in range(2)]

    def shuffle(self, images: Tensor, ordered: float) -> tuple[Tensor, Tensor]:
        """The images with their tiles moved, and each one's puzzle. A remainder of the sides stays in place."""
        count, device = len(images), images.device
        puzzles = torch.randint(len(self.orders), (count,), device=device)
        puzzles *= torch.rand(count, device=device) >= ordered
        shuffled = images.clone()
        height, width = (side - side % GRID for side in images.shape[2:])
        grid = shuffled[:, :, :height, :width].unflatten(3, (GRID, -1)).unflatten(2, (GRID, -1))
        grid = grid.permute(0, 2, 4, 1, 3, 5)  # (B, row, column, 3, h, w), in the memory of `shuffled`
        tiles = grid.flatten(1, 2)[torch.arange(count, device=device)[:, None], self.orders[puzzles]].flatten(0, 1)
        if self.settings.recolour:
            tiles = grey(tiles).where(torch.rand_like(tiles[:, :1, :1, :1]) < self.settings.grey_tiles, tiles)
        grid.copy_(tiles.view(grid.shape))
        return shuffled, puzzles


def distant_orders(count: int) -> Tensor:
    """The right order, then `count` more, each the candidate furthest in Hamming distance from those before it."""
    candidates = torch.rand(5000, GRID**2, generator=torch.Generator().manual_seed(0)).argsort(1)
    orders, nearest = [torch.arange(GRID**2)], torch.full((len(candidates),), GRID**2)
    for _ in range(count):
        nearest = nearest.minimum((candidates != orders[-1]).sum(1))
        orders.append(candidates[nearest.argmax()])
    return torch.stack(orders)

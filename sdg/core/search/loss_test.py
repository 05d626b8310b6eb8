"""Whether the Gumbel search's leader really has the lowest loss."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

# The test is repeated at every row of the log, so the usual two standard errors would be passed by chance.
STANDARD_ERRORS = 3.5
FEWEST_DRAWS = 5
BASELINE_RATE = 0.1


class LossTest(nn.Module):
    """Compares the candidates by the losses of the steps in which each was drawn.

    A loss is measured from a running mean of the recent ones, since all of them fall as the network learns.
    """

    baseline: Tensor
    moments: Tensor  # (3, candidates): the number of draws, and the sums of their excess losses and of the squares

    def __init__(self, candidates: int) -> None:
        super().__init__()
        self.register_buffer("baseline", torch.zeros(()))
        self.register_buffer("moments", torch.zeros(3, candidates))

    def reset(self) -> None:
        self.moments.zero_()

    def add(self, gates: Tensor, loss: Tensor) -> None:
        """`gates` is one-hot, and may cover only the first candidates."""
        self.baseline.copy_(loss.where(self.moments[0].sum() == 0, self.baseline))
        excess = loss - self.baseline
        drawn = F.pad(gates.round(), (0, self.moments.shape[1] - len(gates)))
        self.moments += torch.stack([drawn, drawn * excess, drawn * excess.square()])
        self.baseline += BASELINE_RATE * excess

    def beaten_by(self, leader: int) -> list[bool]:
        """For each candidate, whether its mean loss is clearly above the leader's."""
        draws, sums, squares = self.moments
        means = sums / draws.clamp_min(1)
        variance = (squares - sums * means).sum() / (draws - 1).clamp_min(0).sum()  # pooled over the candidates
        errors = (variance.clamp_min(0) * (1 / draws + 1 / draws[leader])).sqrt()
        is_known = draws.minimum(draws[leader]) >= FEWEST_DRAWS
        return (is_known & (means - means[leader] > STANDARD_ERRORS * errors)).tolist()

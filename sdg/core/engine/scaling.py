"""Dynamic loss scaling for fp16 (Micikevicius et al. 2018).

These are the kernels of torch's GradScaler without its bookkeeping on the host, so a CUDA graph can replay them.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

# Lower than torch's, because each halving costs a step, and some runs have only a few dozen.
FIRST_SCALE = 2.0**12
SMALLEST_SCALE = 2.0**-12
STEPS_TO_GROW = 500


class LossScale(nn.Module):
    scale: Tensor
    good_steps: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("scale", torch.tensor(FIRST_SCALE))
        self.register_buffer("good_steps", torch.zeros((), dtype=torch.int32))

    def forward(self, loss: Tensor) -> Tensor:
        return loss * self.scale

    def unscale(self, gradients: Sequence[Tensor]) -> Tensor:
        """Restore the gradients in place, and adapt the scale. Gives 1 if the step must be skipped, and else 0."""
        overflowed = torch.zeros_like(self.scale)
        torch._amp_foreach_non_finite_check_and_unscale_(list(gradients), overflowed, self.scale.reciprocal())
        # Overflow at the smallest scale is divergence. That step is taken, so that the run stops with an error.
        overflowed *= self.scale > SMALLEST_SCALE
        torch._amp_update_scale_(self.scale, self.good_steps, overflowed, 2.0, 0.5, STEPS_TO_GROW)
        return overflowed

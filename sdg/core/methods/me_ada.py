from pydantic import Field
from torch import Tensor

from sdg.core.losses import entropy
from sdg.core.methods.ada import Ada, AdaSettings


class MeAdaSettings(AdaSettings):
    rounds: int = Field(3, gt=0)
    """K: how many times adversarial copies are added. Each round is twice the size of the last."""
    eta: float = Field(10.0, ge=0)
    """η: weight of the predictions' entropy in the ascent."""


class MeAda(Ada):
    """ADA whose copies also make the network unsure (Zhao et al. 2020)."""

    Settings = MeAdaSettings
    settings: MeAdaSettings
    revision = 2
    replayable = True

    def growth(self, number: int) -> int:
        return 2**number

    def ascend(self, images: Tensor, labels: Tensor) -> Tensor:
        return super().ascend(images, labels).clamp(0, 1)

    def difficulty(self, logits: Tensor, labels: Tensor) -> Tensor:
        return super().difficulty(logits, labels) + self.settings.eta * entropy(logits)

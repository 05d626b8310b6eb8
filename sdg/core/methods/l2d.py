from pydantic import Field
from torch import Tensor

from sdg.core.data.bank import Batch
from sdg.core.data.shifts import RESTYLING
from sdg.core.engine import processes
from sdg.core.engine.loop import Engine
from sdg.core.engine.optim import Group
from sdg.core.losses import club, mmd, negative_log_likelihood, supervised_contrastive
from sdg.core.methods._stylization import KernelSide, StylizationSettings, StylizingMethod
from sdg.settings import Fraction, Several

TEMPERATURE = 0.07


class L2dSettings(StylizationSettings):
    alpha: float = Field(0.1, ge=0)
    """Weight of the bound on the mutual information between an image and its copy, which the stylizer lowers."""
    beta: float = Field(1.0, ge=0)
    """Weight of the MMD within each class, which keeps restyled images meaningful. Depth has no such term."""
    contrastive: float = Field(1.0, ge=0)
    """Weight of the supervised contrastive loss. Depth has no such term."""
    likelihood: float = Field(1.0, ge=0)
    """Weight of the negative log-likelihood of a copy's embedding, given its original's."""
    global_kernels: Several[KernelSide] = ()
    """Kernel side of each 3-channel block with a per-channel affine map. L2D has none."""
    wide_kernels: Several[KernelSide] = ()
    """Kernel side of each 64-channel block with a per-channel affine map. L2D has none."""
    colour_dropout: Fraction | None = 0.2
    """Dropout of the 1×1 colour block; `none` leaves the block out."""


class L2d(StylizingMethod):
    """A stylizer lowers the mutual information between images and copies; the network raises it (Wang et al. 2021)."""

    Settings = L2dSettings
    settings: L2dSettings
    replayable = splittable = True
    head = "gaussian"
    tasks = ("classification", "depth")
    trains_on = RESTYLING

    def groups(self) -> dict[str, Group]:
        return {"model": Group(self.network.parameters()), "stylizer": self.stylizer_group()}

    def step(self, engine: Engine) -> None:
        batch = engine.batch()
        engine.update("model", self.loss, batch)
        engine.update("stylizer", self.stylizer_loss, batch)

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        settings, head, count = self.settings, self.gaussian_head, len(batch)
        sample, mean, log_variance = head.embed(self.network.run(self.inputs(batch)))
        likelihood = negative_log_likelihood(sample[:count], mean[count:], log_variance[count:])
        terms = {
            "task": self.paired_loss(head.classifier(sample), batch),
            "likelihood": settings.likelihood * likelihood,
        }
        if self.sources.classes:
            samples, labels = processes.whole(sample), processes.whole(batch.labels.repeat(2))
            terms["contrastive"] = settings.contrastive * supervised_contrastive(samples, labels, TEMPERATURE)
        return terms

    def stylizer_loss(self, batch: Batch) -> dict[str, Tensor]:
        count = len(batch)
        sample, mean, log_variance = self.gaussian_head.embed(self.network.run(self.inputs(batch, fresh=False)))
        terms = {"club": self.settings.alpha * club(sample[:count], mean[count:], log_variance[count:])}
        if self.sources.classes:
            terms["mmd"] = self.settings.beta * mmd(
                *map(processes.whole, (sample[:count], sample[count:], batch.labels))
            )
        return terms

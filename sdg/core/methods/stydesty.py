from pydantic import Field
from torch import Tensor

from sdg.core.data.bank import Batch
from sdg.core.engine.loop import Engine
from sdg.core.engine.optim import Group
from sdg.core.losses import alignment, mmd, negative_log_likelihood
from sdg.core.networks.heads import Embedding, GaussianHead
from sdg.core.stylization import StylizationSettings, StylizingMethod


class StyDeStySettings(StylizationSettings):
    perceptual: float = Field(1.0, ge=0)
    """λ: weight of the likelihood term within the alignment."""
    head_steps: int = Field(10, gt=0)
    """T_H: updates of the task head per iteration, each on a fresh batch."""


class StyDeSty(StylizingMethod):
    """A stylizer G and a destylizer F play against each other under a task head H (Liu et al. 2024)."""

    Settings = StyDeStySettings
    settings: StyDeStySettings
    head = "gaussian"

    @classmethod
    def needs_cut(cls, settings: StyDeStySettings) -> bool:
        return True

    def groups(self) -> dict[str, Group]:
        return {
            "destylizer": Group(self.network.parameters_in(until=self.settings.cut)),
            "stylizer": self.stylizer_group(),
            "head": Group(self.network.parameters_in(after=self.settings.cut)),
        }

    def step(self, engine: Engine) -> None:
        batch = engine.batch()
        engine.update("destylizer", self.destylizer_loss, batch)
        engine.update("stylizer", self.stylizer_loss, batch)
        for _ in range(self.settings.head_steps):
            engine.update("head", self.head_loss, engine.batch())

    def destylizer_loss(self, batch: Batch) -> dict[str, Tensor]:
        return self._compare(batch, fresh=True)[0]

    def stylizer_loss(self, batch: Batch) -> dict[str, Tensor]:
        """Eq. 7: undo the destylizer's work, but keep the images' meaning."""
        terms, embedding = self._compare(batch, fresh=False)
        opposed = {name: -value for name, value in terms.items()}
        return opposed | {"mmd": self.settings.beta * mmd(*embedding.sample.chunk(2))}

    def head_loss(self, batch: Batch) -> Tensor:
        return self.paired_loss(self.network(self.inputs(batch)), batch)

    def _compare(self, batch: Batch, fresh: bool) -> tuple[dict[str, Tensor], Embedding]:
        """Eq. 6, and the embeddings of the restyled and the original images."""
        settings, head, count = self.settings, self.network.head, len(batch)
        assert isinstance(head, GaussianHead)
        destylized = self.network.run(self.inputs(batch, fresh), until=settings.cut)
        sample, mean, log_variance = embedding = head.embed(self.network.run(destylized, after=settings.cut))
        likelihood = negative_log_likelihood(sample[:count], mean[count:], log_variance[count:])
        return {
            "task": self.paired_loss(head.classifier(sample), batch),
            "alignment": settings.alpha * alignment(destylized),
            "likelihood": settings.alpha * settings.perceptual * likelihood,
        }, embedding

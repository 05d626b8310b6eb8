"""Where to destylize: a Gumbel-softmax search over a backbone's cuts (StyDeSty, Eq. 8 to 10)."""

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from sdg.core.data.bank import Batch
from sdg.core.engine.loop import Engine
from sdg.core.engine.optim import Group
from sdg.core.losses import alignment, mmd
from sdg.core.networks.heads import GaussianHead
from sdg.core.stylization import StylizationSettings, StylizingMethod
from sdg.settings import Several


class SearchSettings(StylizationSettings):
    candidates: Several[str] = ()
    """The cuts to choose among. The default is every usable cut of the backbone."""
    choice_lr: float = Field(0.01, gt=0)
    """Adam's learning rate for the logits π."""
    patience: float = Field(0.25, gt=0, le=1)
    """Stop once the same cut has led for this share of `steps`, which is the cap."""


class Search(StylizingMethod):
    """Train with a destylizer at every candidate, one of them drawn per pass, and learn which to draw."""

    Settings = SearchSettings
    settings: SearchSettings
    head = "gaussian"
    leader: Tensor
    lead: Tensor  # the number of steps for which the leader has not changed

    def cuts(self) -> tuple[str, ...]:
        return self.settings.candidates

    def setup(self) -> None:
        super().setup()
        self.logits = nn.Parameter(torch.zeros(len(self.cuts())))
        self.register_buffer("leader", torch.tensor(-1))
        self.register_buffer("lead", torch.tensor(0))

    def groups(self) -> dict[str, Group]:
        choice = Group([self.logits], self.settings.choice_lr, "adam", weight_decay=0, schedule="constant")
        return {"model": Group(self.network.parameters()), "choice": choice, "stylizer": self.stylizer_group()}

    def step(self, engine: Engine) -> None:
        batch = engine.batch()
        engine.update(("model", "choice"), self.loss, batch)
        engine.update("stylizer", self.stylizer_loss, batch)
        leader = self.logits.argmax()
        self.lead.add_(1).mul_(leader == self.leader)
        self.leader.copy_(leader)

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        return self._terms(batch, fresh=True)[0]

    def stylizer_loss(self, batch: Batch) -> dict[str, Tensor]:
        terms, embedding = self._terms(batch, fresh=False)
        opposed = {name: -value for name, value in terms.items()}
        return opposed | {"mmd": self.settings.beta * mmd(*embedding.chunk(2))}

    def _terms(self, batch: Batch, fresh: bool) -> tuple[dict[str, Tensor], Tensor]:
        head = self.network.head
        assert isinstance(head, GaussianHead)
        features, distance = self._run(self.inputs(batch, fresh), F.gumbel_softmax(self.logits, hard=True))
        sample = head.embed(features).sample
        task = self.paired_loss(head.classifier(sample), batch)
        return {"task": task, "alignment": self.settings.alpha * distance}, sample

    def _run(self, images: Tensor, gates: Tensor) -> tuple[Tensor, Tensor]:
        """The features with each destylizer opened by its gate, and the gated sum of their alignments."""
        features, distances = self.network.normalise(images), []
        for name, block in self.network.blocks.items():
            features = block(features)
            if name in self.cuts():
                destylized, gate = self.network.destylizers[name](features), gates[self.cuts().index(name)]
                distances.append(gate * alignment(destylized))
                features = torch.lerp(features, destylized, gate.to(features.dtype))
        return features, torch.stack(distances).sum()

    def score(self) -> dict[str, float]:
        """Nothing: the network is a mixture of the candidates, and is thrown away."""
        return {}

    def observe(self) -> dict[str, float]:
        return {f"probability/{cut}": share for cut, share in self.probabilities().items()}

    def has_converged(self) -> bool:
        return len(self.cuts()) == 1 or int(self.lead) >= self.settings.patience * self.settings.steps

    def probabilities(self) -> dict[str, float]:
        return dict(zip(self.cuts(), self.logits.softmax(0).tolist(), strict=True))

"""Where to destylize: a Gumbel-softmax search over a backbone's cuts (StyDeSty, Eq. 8 to 10)."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from sdg.core.data.bank import Batch
from sdg.core.engine import processes
from sdg.core.engine.loop import Engine
from sdg.core.engine.optim import Group
from sdg.core.losses import alignment, mmd
from sdg.core.networks.adain import Features, tensors_of
from sdg.core.stylization import StylizationSettings, StylizingMethod
from sdg.settings import Several

MOST_AT_ONCE = 10  # with more candidates, the choice wavers among neighbours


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
    tasks = ("classification", "depth")
    replayable = splittable = True
    leader: Tensor
    lead: Tensor  # the number of steps for which the leader has not changed

    def cuts(self) -> tuple[str, ...]:
        return self.settings.candidates

    def setup(self) -> None:
        super().setup()
        self.logits = nn.Parameter(torch.zeros(len(self.cuts())))
        self.register_buffer("leader", torch.tensor(-1))
        self.register_buffer("lead", torch.tensor(0))

    def contest(self) -> tuple[tuple[str, ...], Tensor]:
        """The cuts that are being compared, and their logits."""
        return self.cuts(), self.logits

    def groups(self) -> dict[str, Group]:
        choice = Group(
            self.parameters(recurse=False), self.settings.choice_lr, "adam", weight_decay=0, schedule="constant"
        )
        return {"model": Group(self.network.parameters()), "choice": choice, "stylizer": self.stylizer_group()}

    def step(self, engine: Engine) -> None:
        batch = engine.batch()
        engine.update(("model", "choice"), self.loss, batch)
        engine.update("stylizer", self.stylizer_loss, batch)
        leader = self.contest()[1].argmax()
        self.lead.add_(1).mul_(leader == self.leader)
        self.leader.copy_(leader)

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        return self._terms(batch, fresh=True)[0]

    def stylizer_loss(self, batch: Batch) -> dict[str, Tensor]:
        terms, embedding = self._terms(batch, fresh=False)
        opposed = {name: -value for name, value in terms.items()}
        return opposed | {"mmd": self.settings.beta * mmd(*map(processes.whole, embedding.flatten(1).chunk(2)))}

    def _terms(self, batch: Batch, fresh: bool) -> tuple[dict[str, Tensor], Tensor]:
        head, (_, logits) = self.gaussian_head, self.contest()
        images = self.inputs(batch, fresh)
        with processes.same_draws():
            gates = F.gumbel_softmax(logits, hard=True)
        features, distance = self._run(images, gates)
        sample = head.embed(features).sample
        task = self.paired_loss(head.classifier(sample), batch)
        return {"task": task, "alignment": self.settings.alpha * distance}, sample

    def _run(self, images: Tensor, gates: Tensor) -> tuple[Tensor, Tensor]:
        """The features with each destylizer opened by its gate, and the gated sum of their alignments."""
        cuts, _ = self.contest()
        features, distances = self.network.normalise(images), []
        for name, block in self.network.blocks.items():
            features = block(features)
            if name in cuts:
                destylized, gate = self.network.destylizers[name](features), gates[cuts.index(name)]
                distances.append(gate * alignment(self.network.comparable(destylized, name)))
                features = _gated(features, destylized, gate)
        return features, torch.stack(distances).sum()

    def score(self) -> dict[str, float]:
        """Nothing: the network is a mixture of the candidates, and is thrown away."""
        return {}

    def observe(self) -> dict[str, float]:
        return {f"probability/{cut}": share for cut, share in self.probabilities().items()}

    def has_converged(self) -> bool:
        return len(self.cuts()) == 1 or int(self.lead) >= self.settings.patience * self.settings.steps

    def probabilities(self) -> dict[str, float]:
        """For every candidate; 0 for one that is not being compared."""
        cuts, logits = self.contest()
        return dict.fromkeys(self.cuts(), 0.0) | dict(zip(cuts, logits.softmax(0).tolist(), strict=True))


class CoarseToFineSearch(Search):
    """Compare evenly spaced candidates for a third of the steps, then all those around the winner."""

    replayable = splittable = True

    def setup(self) -> None:
        super().setup()
        self.stride = math.isqrt(len(self.cuts()))
        self.coarse = range(self.stride // 2, len(self.cuts()), self.stride)
        # Logits of their own, so that the fine round starts level and with a fresh optimiser state.
        self.coarse_logits = nn.Parameter(torch.zeros(len(self.coarse)))
        self.winner = -1  # of the coarse round, once there is one

    def contest(self) -> tuple[tuple[str, ...], Tensor]:
        if self.winner < 0:
            return tuple(self.cuts()[index] for index in self.coarse), self.coarse_logits
        around = slice(max(0, self.winner - self.stride + 1), self.winner + self.stride)
        return self.cuts()[around], self.logits[around]

    def phase(self, engine: Engine) -> int:
        return self.winner

    def after_step(self, engine: Engine) -> None:
        super().after_step(engine)
        if engine.step == self.settings.steps // 3:
            self.winner = self.coarse[int(self.coarse_logits.argmax())]
            self.leader.fill_(-1)
            self.lead.zero_()
            # The winner's destylizer has been trained and its neighbours' have not, so all start again.
            self.network.match_styles(engine.batch().images)
            processes.copy_from_first(self.network.destylizers.state_dict().values())

    def has_converged(self) -> bool:
        return self.winner >= 0 and super().has_converged()

    # The winner decides which layers run, so it is kept on the host, and saved through these two.
    def get_extra_state(self) -> Tensor:
        return torch.tensor(self.winner)

    def set_extra_state(self, state: Tensor) -> None:
        self.winner = int(state)


def search_among(candidates: Sequence[str]) -> type[Search]:
    return CoarseToFineSearch if len(candidates) > MOST_AT_ONCE else Search


def _gated(features: Features, destylized: Features, gate: Tensor) -> Any:
    def mix(closed: Tensor, opened: Tensor) -> Tensor:
        return torch.lerp(closed, opened, gate.to(closed.dtype))

    mixed = tuple(map(mix, tensors_of(features), tensors_of(destylized)))
    return mixed[0] if isinstance(features, Tensor) else mixed

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from sdg.core.data.bank import Batch


class Task:
    # The score that ranks checkpoints on source validation. Higher is better.
    criterion: str

    def loss(self, outputs: Any, labels: Tensor) -> Tensor:
        raise NotImplementedError

    def scores(self, outputs: Any, labels: Tensor) -> dict[str, Tensor]:
        """One value per image for the criterion, for `loss`, and for any other score worth logging."""
        raise NotImplementedError

    def validate(self, network: nn.Module, domains: Iterable[Iterable[Batch]]) -> dict[str, float]:
        """Each score averaged within a domain, then over the domains with equal weight."""
        means: dict[str, list[float]] = {}
        for batches in domains:
            parts = [self.scores(network(batch.images), batch.labels) for batch in batches]
            for name in parts[0]:
                means.setdefault(name, []).append(torch.cat([part[name] for part in parts]).mean().item())
        return {name: sum(values) / len(values) for name, values in means.items()}

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from sdg.core.data.bank import Batch
from sdg.core.precision import finest_float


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
            # Running sums: small tensors kept between large passes would fragment the heap.
            totals: dict[str, Tensor] = {}
            for batch in batches:
                for name, values in self.scores(network(batch.images), batch.labels).items():
                    total = values.sum(dtype=finest_float(values.device))
                    part = torch.stack([total, values.new_full((), len(values))])
                    totals[name] = totals[name].add_(part) if name in totals else part
            for name, (total, count) in totals.items():
                means.setdefault(name, []).append((total / count).item())
        return {name: sum(values) / len(values) for name, values in means.items()}

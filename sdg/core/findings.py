"""What a method finds out from the source images before it trains."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor

# From texts to a vector of length 1 for each.
TextReader = Callable[[Sequence[str]], Tensor]


@dataclass(frozen=True)
class Findings:
    settings: dict[str, Any]  # that take the place of the run's own
    head: Tensor  # the weight that the linear head starts from
    form: str  # of the method, which tables show beside its name
    changing_labels: list[str]  # the views that were found to
    reasons: list[str]  # for the user

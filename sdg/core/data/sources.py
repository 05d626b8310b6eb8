"""All the data that training may see: the source domains, split for validation."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from torch import nn

from sdg.core.data.bank import Batch, ImageBank, Rows


@dataclass(frozen=True)
class Sources:
    names: tuple[str, ...]
    classes: tuple[str, ...]  # those that occur in these domains; empty for a dense task
    bank: ImageBank
    train: Rows
    validation: Rows

    def rows_of(self, domain: int, rows: Rows) -> Rows:
        return rows[self.bank.domains[rows] == domain]

    def is_labelled(self, rows: Rows) -> NDArray[np.bool_]:
        """Only a student's bank has other images, which it numbers as one more domain."""
        return self.bank.domains[rows] < len(self.names)

    def validation_batches(self, network: nn.Module | None = None) -> list[Iterator[Batch]]:
        """One stream for each domain that has validation images."""
        domains = np.unique(self.bank.domains[self.validation])
        return [self.bank.batches(self.rows_of(domain, self.validation), network) for domain in domains]

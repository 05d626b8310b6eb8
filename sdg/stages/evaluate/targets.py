"""The labelled images that a classifier is scored on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from sdg.core.data.bank import ImageBank, Rows
from sdg.datasets.copies import ImageSet
from sdg.datasets.loading import load_bank
from sdg.datasets.overlap import stored_images
from sdg.datasets.prepared import Dataset, scored_rows


@dataclass(frozen=True)
class Target:
    name: str
    bank: ImageBank
    # These three have an entry for each row of the bank, except that depth has no class labels.
    files: Sequence[str]
    labels: Sequence[str]
    stored: ImageSet
    rows: Rows  # those that are scored

    def images(self, network: nn.Module | None = None) -> Iterator[Tensor]:
        return (batch.images for batch in self.bank.batches(self.rows, network))

    def without(self, dropped: NDArray[np.bool_]) -> "Target":
        return replace(self, rows=self.rows[~dropped])


def prepared_target(dataset: Dataset, domains: Sequence[str], size: tuple[int, int], device: torch.device) -> Target:
    """Several domains make one target."""
    indexes = [dataset.index(domain) for domain in domains]
    labels, splits = (np.concatenate([index[name] for index in indexes]) for name in ("labels", "splits"))
    files = [name for domain in domains for name in dataset.file_names(domain)]
    names = [dataset.classes[label] for label in labels.tolist()] if dataset.classes else []
    bank, stored = load_bank(dataset, domains, size, device), stored_images(dataset, domains)
    return Target("+".join(domains), bank, files, names, stored, scored_rows(splits))

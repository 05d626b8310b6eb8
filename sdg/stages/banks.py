"""From a prepared data set to tensors. Only the files of the named domains are opened."""

from collections.abc import Sequence

import numpy as np
import torch

from sdg.core.data.bank import Column, ImageBank
from sdg.core.data.sources import Sources
from sdg.stages.datasets import Dataset, Split, rows_in


def load_bank(dataset: Dataset, domains: Sequence[str], size: tuple[int, int], device: torch.device) -> ImageBank:
    """Labels are numbered as in `dataset.classes`."""
    shards = [shard for domain in domains for shard in dataset.shards(domain)]
    labels = [dataset.index(domain)["labels"] for domain in domains]
    numbers = np.repeat(np.arange(len(domains)), [len(part) for part in labels])
    return ImageBank(Column([shard["images"] for shard in shards]), Column(labels), numbers, size, device)


def load_sources(dataset: Dataset, domains: Sequence[str], size: tuple[int, int], device: torch.device) -> Sources:
    bank = load_bank(dataset, domains, size, device)
    indexes = [dataset.index(domain) for domain in domains]
    labels, splits, keys = (np.concatenate([index[name] for index in indexes]) for name in ("labels", "splits", "keys"))
    train, validation = rows_in(splits, Split.TRAIN), rows_in(splits, Split.VALIDATION)
    # Given splits, and copies across domains, can put one picture on both sides.
    validation = validation[~np.isin(keys[validation], keys[train])]

    # Renumbered, so that a class that only a target has cannot change the model.
    present, renumbered = np.unique(labels, return_inverse=True)
    bank.labels = Column([renumbered])
    return Sources(tuple(domains), tuple(dataset.classes[number] for number in present), bank, train, validation)


def made_up_sources(dataset: Dataset, domains: Sequence[str], size: tuple[int, int], device: torch.device) -> Sources:
    """Noise shaped like the data set, for timing a step without reading it."""
    random, classes = np.random.default_rng(0), tuple(dataset.classes) or ("a", "b")
    rows = np.arange(32 * len(domains))
    images = Column([random.integers(256, size=(len(rows), *dataset.size, 3), dtype=np.uint8)])
    bank = ImageBank(images, Column([rows % len(classes)]), rows % len(domains), size, device)
    return Sources(tuple(domains), classes, bank, rows, rows[: len(domains)])

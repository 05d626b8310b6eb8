"""The stratified validation split of one domain."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from sdg.datasets.copies import Numbers, connect
from sdg.datasets.prepared import Split, rows_in
from sdg.datasets.sample import Sample
from sdg.errors import UserError


def hold_out(
    splits: NDArray[np.uint8], labels: Numbers, keys: Numbers, groups: Numbers, share: float
) -> NDArray[np.uint8]:
    """Move `share` of each class from training to validation, unless the domain came with its own split.

    Images with one key, and images of a group (0 is none), move together. The order comes from the hashes of the
    pixels and the groups' names, so it needs no seed, and domains that share groups tend to hold out the same ones.
    """
    rows, splits = rows_in(splits, Split.TRAIN), splits.copy()
    splits[rows] &= ~np.uint8(Split.VALIDATION)  # what is trained on is not held out, whatever the given splits say
    if len(rows_in(splits, Split.VALIDATION)) or not share:
        return splits
    remaining = Counter(labels[rows].tolist())
    wanted = Counter({label: max(1, round(share * count)) for label, count in remaining.items()})
    for unit in _units(rows, keys[rows], groups[rows]):
        taken = Counter(labels[unit].tolist())
        if any(wanted[label] > 0 for label in taken) and all(n < remaining[label] for label, n in taken.items()):
            splits[unit] ^= np.uint8(Split.TRAIN | Split.VALIDATION)
            wanted.subtract(taken)
            remaining.subtract(taken)
    return splits


def check_groups(samples: Sequence[Sample]) -> None:
    """Refuse given splits that part a group of one domain."""
    first: dict[str, Sample] = {}
    for sample in samples:
        other = first.setdefault(sample.group, sample) if sample.group else sample
        if other is not sample and Split.TRAIN in other.splits ^ sample.splits:
            raise UserError(
                f"The given splits part the group '{sample.group}': {other.title} and {sample.title}. "
                "Put the whole group in one split, or prepare with --set split_column=off or group_column=off."
            )


def _units(rows: Numbers, keys: Numbers, groups: Numbers) -> Iterator[Numbers]:
    """The rows, gathered into the sets that equal keys and shared groups connect."""
    roots = connect(keys, np.stack([keys, groups], 1)[groups != 0])
    order = np.argsort(roots, kind="stable")
    edges = np.append(np.unique(roots[order], return_index=True)[1], len(rows))
    return (rows[order[start:end]] for start, end in pairwise(edges))

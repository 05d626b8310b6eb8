"""The stratified validation split of one domain."""

from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import NDArray

from sdg.stages.datasets import Split, rows_in


def hold_out(
    splits: NDArray[np.uint8],
    labels: NDArray[np.int64],
    keys: NDArray[np.int64],
    groups: Sequence[str | None],
    share: float,
) -> NDArray[np.uint8]:
    """Move `share` of each class from training to validation, unless the domain came with its own split.

    Copies of a picture, and pictures of a group, move together. The order comes from the pixels' hashes, so it
    does not depend on file names or on a seed.
    """
    if len(rows_in(splits, Split.VALIDATION)) or not share:
        return splits
    rows = sorted(rows_in(splits, Split.TRAIN).tolist(), key=keys.__getitem__)
    remaining = Counter(labels[rows].tolist())
    wanted = {label: max(1, round(share * count)) for label, count in remaining.items()}
    splits = splits.copy()
    for unit in _units(rows, keys, groups):
        taken = Counter(labels[unit].tolist())
        if any(wanted[label] > 0 for label in taken) and all(n < remaining[label] for label, n in taken.items()):
            splits[unit] ^= np.uint8(Split.TRAIN | Split.VALIDATION)
            for label, count in taken.items():
                wanted[label] -= count
                remaining[label] -= count
    return splits


def _units(rows: list[int], keys: NDArray[np.int64], groups: Sequence[str | None]) -> list[list[int]]:
    """The rows, gathered into the sets that equal pixels and shared groups connect."""
    parent: dict[Hashable, Hashable] = {}

    def root(node: Hashable) -> Hashable:
        while node in parent:
            above = parent[node]
            parent[node] = parent.get(above, above)
            node = above
        return node

    for row in rows:
        if groups[row] is not None and (picture := root(int(keys[row]))) != (group := root(groups[row])):
            parent[picture] = group
    units: dict[Hashable, list[int]] = {}
    for row in rows:
        units.setdefault(root(int(keys[row])), []).append(row)
    return list(units.values())

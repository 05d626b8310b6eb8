"""The labelled source images of a probe, and the ways of holding some of them out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from sdg.core.data.bank import Rows

FOLDS = 5
MOST_SITE_FOLDS = 8  # with more domains than this, several are left out together
CHUNK = 2048  # images whose features are in memory at once


class Embedded(NamedTuple):
    """One view of some images."""

    rows: Rows
    features: Callable[[Rows], Tensor]

    def chunks(self, wanted: NDArray[np.bool_]) -> Iterator[tuple[Rows, Tensor]]:
        """The rows for which `wanted`, which has an entry for each row of the bank, is true."""
        rows = self.rows[wanted[self.rows]]
        for start in range(0, len(rows), CHUNK):
            yield rows[start : start + CHUNK], self.features(rows[start : start + CHUNK])


@dataclass(frozen=True)
class Examples:
    rows: Rows
    classes: int
    # These have an entry for each row of the bank.
    labels: Rows
    keys: Rows  # hashes of the pixels, so that the smallest make a fair sample which changes little as images are added
    folds: Rows
    site_folds: Rows | None  # if domains can be left out in turn

    @classmethod
    def of(cls, rows: Rows, classes: int, labels: Rows, keys: Rows, units: Rows, domains: Rows, seed: int) -> Self:
        """The images of a unit, which are copies or a group, share every fold."""
        _, firsts, members = np.unique(units[rows], return_index=True, return_inverse=True)
        folds, site_folds = np.full((2, len(labels)), -1)
        folds[rows] = _deal(members, labels[rows], classes, seed)[members]
        site_folds[rows] = domains[rows][firsts][members] % MOST_SITE_FOLDS
        # Leaving a domain out says little if it takes most classes with it.
        spread = np.bincount(np.unique(np.stack([labels[rows], site_folds[rows]]), axis=1)[0])
        is_shared = (spread > 1).sum() >= max(2, classes / 2)
        return cls(rows, classes, labels, keys, folds, site_folds if is_shared else None)

    @property
    def partitions(self) -> list[Rows]:
        return [self.folds] if self.site_folds is None else [self.folds, self.site_folds]

    def mask(self, rows: Rows) -> NDArray[np.bool_]:
        return np.bincount(rows, minlength=len(self.labels)) > 0

    def sample(self, count: int) -> Self:
        """With the classes in their own shares."""
        return self._first(count, self.keys[self.rows].argsort(kind="stable"))

    def balanced_sample(self, count: int) -> Self:
        """With the classes in equal shares, as far as they have the images."""
        labels = self.labels[self.rows]
        order = np.lexsort((self.keys[self.rows], labels))
        rank_in_class = np.arange(len(order)) - labels[order].searchsorted(labels[order])
        return self._first(count, order[rank_in_class.argsort(kind="stable")])

    def can_be_held_out(self, folds: Rows) -> Rows:
        """The rows whose class is also in another fold."""
        labels = self.labels[self.rows]
        spread = np.bincount(np.unique(np.stack([labels, folds[self.rows]]), axis=1)[0], minlength=self.classes)
        return self.rows[spread[labels] > 1]

    def _first(self, count: int, order: Rows) -> Self:
        return replace(self, rows=np.sort(self.rows[order[:count]]))


def _deal(members: Rows, labels: Rows, classes: int, seed: int) -> Rows:
    """A fold for each unit. The largest go first, each to the fold that has the fewest images of its classes."""
    sizes = np.bincount(members)
    labels_of = np.split(labels[members.argsort(kind="stable")], sizes.cumsum()[:-1])
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    counts, totals, folds = np.zeros((FOLDS, classes), np.int64), np.zeros(FOLDS, np.int64), np.empty_like(sizes)
    for unit in shuffled[(-sizes[shuffled]).argsort(kind="stable")]:
        folds[unit] = fold = np.lexsort((totals, counts[:, labels_of[unit]].sum(1)))[0]
        np.add.at(counts[fold], labels_of[unit], 1)
        totals[fold] += sizes[unit]
    return folds

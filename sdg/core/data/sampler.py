"""The stream of training batches. Batch n depends only on the seed and on n, so it resumes exactly."""

from concurrent.futures import Future, ThreadPoolExecutor
from typing import Literal

import numpy as np

from sdg.core.data.bank import Batch, Rows
from sdg.core.data.sources import Sources

Balance = Literal["none", "domains", "classes"]

# Smaller data sets stay in the page cache, where a second thread would only take a core from training.
PREFETCH_ABOVE_BYTES = 2**31


class Sampler:
    """Draws with replacement. Balanced by domain, image i of a batch is from domain i mod S."""

    def __init__(self, sources: Sources, batch_size: int, balance: Balance, seed: int) -> None:
        self.bank, self.batch_size, self.balance, self.seed = sources.bank, batch_size, balance, seed
        self.drawn = 0
        strata = self._strata(sources.train)
        self._rows = sources.train[np.argsort(strata, kind="stable")]
        _, self._counts = np.unique(strata, return_counts=True)
        self._starts = self._counts.cumsum() - self._counts
        images = self.bank.images
        streams = images.resident is None and images.nbytes > PREFETCH_ABOVE_BYTES
        self._reader = ThreadPoolExecutor(1) if streams else None
        self._ahead: dict[int, Future[Batch]] = {}

    def _strata(self, rows: Rows) -> Rows:
        if self.balance == "classes":
            return np.concatenate(self.bank.labels.shards)[rows]
        return self.bank.domains[rows] if self.balance == "domains" else np.zeros_like(rows)

    def rows(self, number: int) -> Rows:
        random = np.random.default_rng([self.seed, number])
        if self.balance == "classes":
            strata = random.integers(len(self._counts), size=self.batch_size)
        else:
            # The offset shares out the remainder when the domains do not divide the batch.
            strata = (np.arange(self.batch_size) + number * self.batch_size) % len(self._counts)
        return self._rows[self._starts[strata] + random.integers(self._counts[strata])]

    @property
    def latest(self) -> Rows:
        """The rows of the batch drawn last, on the host."""
        return self.rows(self.drawn - 1)

    def __next__(self) -> Batch:
        ready = self._ahead.pop(self.drawn, None)
        stored = ready.result() if ready else self.bank.gather(self.rows(self.drawn))
        self.drawn += 1
        if self._reader:
            self._ahead = {self.drawn: self._reader.submit(self.bank.gather, self.rows(self.drawn))}
        return self.bank.convert(stored)

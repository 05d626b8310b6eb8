"""The stream of training batches. Batch n depends only on the seed and on n, so it resumes exactly."""

from concurrent.futures import Future, ThreadPoolExecutor
from typing import Literal

import numpy as np
import torch

from sdg.core.data.bank import Batch, Rows, send
from sdg.core.data.sources import Sources
from sdg.core.engine import processes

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
        self._reader = ThreadPoolExecutor(1) if self.bank.images.nbytes > PREFETCH_ABOVE_BYTES else None
        self._ahead: dict[bytes, Future[Batch]] = {}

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
        return processes.share(self.rows(self.drawn - 1))

    def next_stored(self) -> Batch:
        """The next batch as it is stored, or this process's share of it."""
        self.drawn += 1
        rows = self.latest
        ready = self._ahead.pop(rows.tobytes(), None)
        if self._reader and self.bank.images.resident is None:
            # The reader stays on the host. Its copies to a GPU would be on another stream than the step's.
            following = processes.share(self.rows(self.drawn))
            self._ahead = {following.tobytes(): self._reader.submit(self.bank.gather, following, torch.device("cpu"))}
        if ready:
            return Batch(*(send(tensor, self.bank.device) for tensor in ready.result().tensors))
        return self.bank.gather(rows)

    def __next__(self) -> Batch:
        return self.bank.convert(self.next_stored())

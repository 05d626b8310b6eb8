"""Which classes a model takes for which."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from sdg.display.text import natural_order

MOST_CLASSES = 12


@dataclass(frozen=True)
class Confusion:
    classes: list[str]
    counts: list[list[int]]  # for each true class, how many were taken for each class, then for any other
    omitted: int  # how many classes there are besides

    @property
    def shares(self) -> list[list[float]]:
        return [[100 * count / max(1, sum(row)) for count in row] for row in self.counts]


def confusion(labels: Sequence[str], predicted: Sequence[str]) -> Confusion:
    """Of many classes, those in the commonest mistakes are kept."""
    pairs, totals = Counter(zip(labels, predicted, strict=True)), Counter(labels)
    mistakes_first = sorted(pairs, key=lambda pair: (pair[0] == pair[1], -pairs[pair]))
    names = list(dict.fromkeys(name for pair in mistakes_first for name in pair))
    shown = sorted(names[:MOST_CLASSES], key=natural_order)
    counts = []
    for truth in shown:
        row = [pairs[truth, guess] for guess in shown]
        others = [totals[truth] - sum(row)] if len(names) > len(shown) else []
        counts.append(row + others)
    return Confusion(shown, counts, len(names) - len(shown))

"""Which classes a model takes for which."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from sdg.display.spreadsheet import as_cell
from sdg.stages.report.labels import natural_order

MOST_CLASSES = 12


@dataclass(frozen=True)
class Confusion:
    classes: list[str]
    shares: list[list[float]]  # for each true class, the percentage taken for each class, then for any other
    omitted: int  # how many classes there are besides


def confusion(predictions: Path) -> Confusion:
    """Over all the targets. Of many classes, those in the commonest mistakes are kept."""
    frame = pd.read_csv(predictions, usecols=["label", "predicted"], dtype=str, na_filter=False)
    counts: Counter[tuple[str, str]] = Counter(zip(frame["label"].tolist(), frame["predicted"].tolist(), strict=True))
    totals = Counter(frame["label"].tolist())
    mistakes_first = sorted(counts, key=lambda pair: (pair[0] == pair[1], -counts[pair]))
    names = list(dict.fromkeys(name for pair in mistakes_first for name in pair))
    shown = sorted(names[:MOST_CLASSES], key=natural_order)
    shares = []
    for truth in shown:
        row = [counts[truth, guess] for guess in shown]
        others = [totals[truth] - sum(row)] if len(names) > len(shown) else []
        shares.append([100 * count / max(1, totals[truth]) for count in row + others])
    return Confusion(list(map(_unguarded, shown)), shares, len(names) - len(shown))


def _unguarded(cell: str) -> str:
    """The name without the ' that keeps a spreadsheet from running it."""
    return cell[1:] if cell.startswith("'") and as_cell(cell[1:]) == cell else cell

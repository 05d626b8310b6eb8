"""A row of images for each class, in which a stray stands out."""

from collections.abc import Iterator, Sequence

import numpy as np

from sdg.datasets.copies import Floats, Numbers
from sdg.datasets.decode import Pixels
from sdg.datasets.prepared import UNLABELLED
from sdg.display.sheets import CELL, sheet, to_cell
from sdg.stages.prepare_data.audit import Writers
from sdg.stages.prepare_data.shards import DomainWriter

SHOWN, UNUSUAL = 16, 4  # images in a row, and how many of them are those least like the rest
FULL_ROWS = 100  # with more, the domains share a class's row, and the images are small
MOST_CLASSES = 1000

Row = tuple[str, Sequence[Pixels]]


def contact_sheet(writers: Writers, classes: Sequence[str]) -> bytes:
    first = next(iter(writers.values()))
    is_long = len(writers) * len(classes) > FULL_ROWS
    side = CELL if first.settings.size[0] >= CELL and not is_long else CELL // 2
    rows = _depth_rows(writers, side) if first.shaded else _class_rows(writers, classes, side, is_long)
    return sheet(list(rows), side=side)


def _depth_rows(writers: Writers, side: int) -> Iterator[Row]:
    for domain, writer in writers.items():
        yield domain, _images(writer, np.arange(len(writer.shaded)), side)
        yield "depth", writer.shaded


def _class_rows(writers: Writers, classes: Sequence[str], side: int, is_long: bool) -> Iterator[Row]:
    for number, name in [*enumerate(classes[:MOST_CLASSES]), (UNLABELLED, "(no label)")]:
        members = {domain: np.flatnonzero(writer.index["labels"] == number) for domain, writer in writers.items()}
        members = {domain: rows for domain, rows in members.items() if len(rows)}
        count = max(1, SHOWN // len(members)) if is_long and members else SHOWN
        shown = {
            domain: _images(writers[domain], rows[_picks(writers[domain].index["signatures"][rows], count)], side)
            for domain, rows in members.items()
        }
        if is_long and shown:
            yield name, [image for images in shown.values() for image in images]
        else:
            yield from ((f"{name}, {domain}" if len(writers) > 1 else name, shown[domain]) for domain in shown)


def _picks(signatures: Floats, count: int) -> Numbers:
    """An even spread in the order of the files' names, and then those farthest from the usual signature."""
    ranked = np.square(signatures - np.median(signatures, 0)).sum(1).argsort(kind="stable")
    usual, unusual = np.split(ranked, [max(0, len(ranked) - count * UNUSUAL // SHOWN)])
    spread = np.linspace(0, len(usual) - 1, min(len(usual), count - len(unusual))).round().astype(int)
    return np.concatenate([np.sort(usual)[spread], unusual])


def _images(writer: DomainWriter, rows: Numbers, side: int) -> list[Pixels]:
    """Shrunk at once, so that no shard stays open."""
    shards = np.searchsorted(writer.starts, rows, side="right") - 1
    places = zip(shards.tolist(), rows.tolist(), strict=True)
    return [to_cell(writer.stored.shards[shard].read()[row - writer.starts[shard]], side) for shard, row in places]

"""Finding a run's training pictures in data that goes by another name."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray

from sdg.core.data.bank import ImageBank, Rows
from sdg.errors import UserError
from sdg.stages.datasets import Dataset, class_key
from sdg.stages.evaluate.targets import Target, prepared_target

THUMBNAIL = (8, 8)
SAME_PICTURE = 1 / 255  # the mean difference between thumbnails that resizing and re-encoding stay under


def unseen_parts(
    targets: Sequence[Target], training: Dataset, sources: Sequence[str]
) -> tuple[list[Target], list[str]]:
    """The targets without any picture of the source domains, and a note on each that lost some."""
    known = prepared_target(training, sources, THUMBNAIL, torch.device("cpu"))
    kept, notes = [], []
    for target in targets:
        seen = np.isin(target.keys[target.rows], known.keys) | _are_copies(target, known)
        if seen.all():
            notes.append(f"Left out {target.name}: its pictures are in the run's source domains.")
            continue
        if seen.any():
            notes.append(f"Left out {seen.sum():,} pictures of {target.name} that are in the run's source domains.")
        kept.append(target.without(seen))
    if not kept:
        raise UserError("These pictures are the run's source images. Give others, or use --proxy on the run alone.")
    return kept, notes


def _are_copies(target: Target, known: Target) -> NDArray[np.bool_]:
    """Pictures with a source's class, file name and look, at any size. Only those that share a name are read."""
    namesakes: dict[str, list[int]] = {}
    for row, file in enumerate(known.files):
        namesakes.setdefault(_stem(file), []).append(row)
    pairs = [(row, other) for row in target.rows.tolist() for other in namesakes.get(_stem(target.files[row]), ())]
    if not pairs:
        return np.zeros(len(target.rows), np.bool_)
    ours, theirs = np.array(pairs).T
    gaps = np.abs(_thumbnails(target.bank, ours) - _thumbnails(known.bank, theirs)).mean((1, 2, 3))
    return np.isin(target.rows, ours[gaps < SAME_PICTURE])


def _stem(file: str) -> str:
    return class_key(file.rpartition(".")[0] or file)


def _thumbnails(bank: ImageBank, rows: Rows) -> NDArray[np.float32]:
    small = replace(bank, size=THUMBNAIL)
    return np.concatenate([small.batch(rows[start : start + 64]).images.cpu() for start in range(0, len(rows), 64)])

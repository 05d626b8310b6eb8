"""Finding a run's training images in data that goes by another name."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional as F

from sdg.datasets.prepared import Dataset, class_key
from sdg.errors import UserError
from sdg.stages.evaluate.targets import Target, prepared_target

THUMBNAIL = (8, 8)
SAME_IMAGE = 1 / 255  # the mean difference between thumbnails that resizing stays under


def unseen_parts(
    targets: Sequence[Target], training: Dataset, sources: Sequence[str]
) -> tuple[list[Target], list[str]]:
    """The targets without any image of the source domains, and a note on each that lost some."""
    known = prepared_target(training, sources, THUMBNAIL, torch.device("cpu"))
    kept, notes = [], []
    for target in targets:
        seen = np.isin(target.keys[target.rows], known.keys) | _are_resized_copies(target, known)
        if seen.all() or (seen.any() and training.task == "depth"):  # depth is scored by whole domains
            notes.append(f"Left out {target.name}: {seen.sum():,} of its {len(seen):,} images are source images.")
            continue
        if seen.any():
            notes.append(f"Left out {seen.sum():,} images of {target.name} that are source images.")
        kept.append(target.without(seen))
    if not kept:
        raise UserError("These images are the run's source images. Name others with --dataset or --from.")
    return kept, notes


def _are_resized_copies(target: Target, known: Target) -> NDArray[np.bool_]:
    """Images with a source's class, file name and look. Only those that share a name are read."""
    sizes = {one.bank.images.shards[0].shape[1:3] for one in (target, known)}
    rows_by_name: dict[str, list[int]] = {}
    for row, file in enumerate(known.files if len(sizes) > 1 else ()):  # at one size, the keys are exact
        rows_by_name.setdefault(class_key(file), []).append(row)
    pairs = [
        (row, other) for row in target.rows.tolist() for other in rows_by_name.get(class_key(target.files[row]), ())
    ]
    copies = []
    # At each stored size in turn: at one of them, both sides have lost the same detail.
    for size, start in product(sizes, range(0, len(pairs), 64)):
        ours, theirs = np.array(pairs[start : start + 64]).T.copy()
        first, second = replace(target.bank, size=size).batch(ours), replace(known.bank, size=size).batch(theirs)
        gaps = F.interpolate(first.images.cpu() - second.images, THUMBNAIL, mode="bilinear", antialias=True)
        copies += ours[gaps.abs().mean((1, 2, 3)).numpy() < SAME_IMAGE].tolist()
    return np.isin(target.rows, copies)

"""Leaving out of a model's targets the unlabelled images that it has seen, or that a model it was made from has."""

from collections.abc import Sequence

import numpy as np

from sdg.artifacts.kinds import UNLABELLED_IMAGES
from sdg.artifacts.store import Store
from sdg.datasets.copies import ImageSet, are_copies
from sdg.datasets.overlap import stored_images
from sdg.datasets.unlabelled import DOMAIN, find_unlabelled, open_unlabelled
from sdg.errors import UserError
from sdg.models.predictor import Model
from sdg.settings import format_size
from sdg.stages.evaluate.targets import Target


def without_unlabelled(store: Store, model: Model, targets: Sequence[Target]) -> tuple[Sequence[Target], list[str]]:
    """With a note on each target that had some. A benchmark's domain loses them too."""
    if not model.teaching or not model.teaching["unlabelled"]:
        return targets, []
    seen = ImageSet.join([_images(store, model, artifact_id) for artifact_id in model.teaching["unlabelled"]])
    kept, notes, start = [], [], len(seen.keys)
    for target in targets:
        is_seen = are_copies(ImageSet.join([seen, target.stored]), start + target.rows, np.arange(start))
        if is_seen.any():
            part = f"{is_seen.sum():,} of the {len(is_seen):,} images of {target.name}"
            notes.append(f"Left out {part}: they are among the unlabelled images that the model saw.")
        if not is_seen.all():
            kept.append(target.without(is_seen))
    if not kept:
        raise UserError(" ".join(["No image is left to score.", *notes, "Name others with --dataset or --from."]))
    return kept, notes


def _images(store: Store, model: Model, artifact_id: str) -> ImageSet:
    if not (artifact := find_unlabelled(store, artifact_id)):
        raise UserError(
            f"The model has seen the unlabelled images {artifact_id}, which must be left out of its scores, and they "
            f"are not under {store.root / UNLABELLED_IMAGES.name}. Pass the student's --root, copy their folder from "
            "there, or run its `sdg distil` command again, which restores them."
        )
    unlabelled = open_unlabelled(artifact, model.decoding.range)
    if not model.decoding.shows_the_same_as(unlabelled.size, unlabelled.fit):
        raise UserError(
            f"The model has seen unlabelled images at {format_size(unlabelled.size)} px with fit={unlabelled.fit}, and "
            "cannot recognise them at its own shape and fit, so it cannot be scored. Train it on data prepared alike."
        )
    return stored_images(unlabelled, [DOMAIN])

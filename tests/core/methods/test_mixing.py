"""Mixup, CutMix and Cutout."""

from dataclasses import replace

import pytest
import torch

from tests.support import make_engine, make_sources


def painted_by_class(engine):
    """A batch in which an image is all red, green or blue as its class is 0, 1 or 2."""
    batch = engine.batch()
    return replace(batch, images=torch.eye(3)[batch.labels][:, :, None, None].expand(-1, -1, 24, 24))


@pytest.mark.parametrize("name", ["mixup", "cutmix"])
def test_labels_are_mixed_in_the_same_shares_as_pixels(name):
    engine = make_engine(name, make_sources(3), concentration=1)
    batch = painted_by_class(engine)
    images, labels = engine.learner.mix(batch)
    torch.testing.assert_close(images.mean((2, 3)), labels)
    assert labels.amax(1).min() < 1


def test_mixup_pairs_different_domains():
    engine = make_engine("mixup", make_sources(3), concentration=50)
    batch = engine.batch()
    _, labels = engine.learner.mix(replace(batch, labels=batch.domains))
    assert ((labels > 0).sum(1) == 2).all()


def test_cutout_blanks_its_own_square_in_each_image():
    engine = make_engine("cutout", hole=6, batch_size=64)
    batch = painted_by_class(engine)
    blanked = (engine.learner.inputs(batch) != batch.images).any(1).flatten(1)
    assert blanked.sum(1).max() == 36 and blanked.sum(1).min() >= 9
    assert len(blanked.unique(dim=0)) > 50

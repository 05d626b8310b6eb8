from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from sdg.core.data.drawing import collage
from sdg.core.methods.shapemix_head import SHRINKAGES
from sdg.errors import UserError
from tests.support import make_engine, make_sources, run_to_end, weights_of

NO_VIEWS = {"lines": 0, "flats": 0, "stylized": 0, "retouched": 0}


def pretrained_engine(sources=None, **values):
    """Its random start stands in for pretrained weights."""
    return make_engine("shapemix", sources, weights="pretrained", **values)


def test_each_share_gets_its_view_and_the_rest_is_unchanged():
    engine = make_engine("shapemix", **NO_VIEWS | {"lines": 0.25, "stylized": 0.5})
    images = engine.batch().images
    views = engine.learner.views(images)
    assert torch.equal(views[:3, 0], views[:3, 1])
    assert (views[:9] != images[:9]).flatten(1).any(1).all()
    assert torch.equal(views[9:], images[9:])


def test_shares_over_one_are_refused():
    with pytest.raises(UserError, match=r"add up to 1\.35"):
        make_engine("shapemix", lines=0.5)


def test_the_head_start_alone_classifies():
    engine = pretrained_engine(steps=200)
    engine.learner.start(engine)
    assert engine.learner.score()["accuracy"] >= 90


def test_the_anchor_is_zero_until_the_network_or_the_views_change():
    plain, drawn = pretrained_engine(**NO_VIEWS, crop=1, flip=False), pretrained_engine(crop=1, flip=False)
    for engine in (plain, drawn):
        engine.learner.start(engine)
    assert plain.learner.loss(plain.batch())["anchor"] < 1e-4
    assert drawn.learner.loss(drawn.batch())["anchor"] > 0.1


def test_the_anchor_holds_the_features_and_its_own_network_never_moves():
    def likeness(anchor):
        engine = pretrained_engine(steps=20, anchor=anchor, head_start=False, optimizer="adam", lr=1e-4, **NO_VIEWS)
        before, method = weights_of(engine.learner.anchor.pretrained), run_to_end(engine).learner
        torch.testing.assert_close(weights_of(method.anchor.pretrained), before, atol=0, rtol=0)
        images = engine.sources.bank.batch(engine.sources.validation).images
        now, then = (net.run(images) - method.anchor.centre for net in (method.network, method.anchor.pretrained))
        return F.cosine_similarity(now, then).mean()

    assert likeness(10) > likeness(0) + 0.1


def test_rewinding_moves_the_backbone_that_share_of_the_way_back():
    kept, rewound = (run_to_end(pretrained_engine(rewind=share)).learner for share in (0, 0.25))
    start, end = kept.anchor.pretrained.blocks["conv1"].weight, kept.network.blocks["conv1"].weight
    assert not torch.equal(start, end)
    torch.testing.assert_close(rewound.network.blocks["conv1"].weight, 0.25 * start + 0.75 * end)


def test_the_refit_makes_the_head_less_sure_of_pictures_with_no_subject():
    def certainty(refit):
        engine = pretrained_engine(steps=60, refit=refit, anchor=0, optimizer="adam", lr=1e-3)
        method = run_to_end(engine).learner.eval()
        images = engine.sources.bank.batch(engine.sources.train).images
        return method.network(method.views(collage(images))).std(1).mean() / method.network(images).std(1).mean()

    assert certainty(True) < certainty(False)


def test_only_the_images_that_the_run_draws_are_measured():
    engine = pretrained_engine(make_sources(count=300), steps=2, batch_size=4)
    engine.learner.start(engine)
    anchor, batch = engine.learner.anchor, engine.draw()
    assert len(anchor.features) == 13
    torch.testing.assert_close(anchor.of_rows(batch.rows), anchor.of_images(batch.images))


def test_collages_have_no_label():
    engine = pretrained_engine(collages=0.25)
    engine.learner.start(engine)
    batch, losses = engine.batch(), []
    for labels in (batch.labels, torch.cat([batch.labels[:9], (batch.labels[9:] + 1) % 3])):
        torch.manual_seed(0)
        losses.append(engine.learner.loss(replace(batch, labels=labels))["task"])
    assert losses[0] == losses[1]


def test_translations_replace_their_share_of_the_images():
    engine = make_engine("shapemix", make_sources(3), translations=0.5, batch_size=200, flip=False, crop=1)
    batch = engine.learner.batch(engine)
    originals = engine.sources.bank.batch(batch.rows.numpy()).images
    same, translated = ((batch.images - goal).abs().amax((1, 2, 3)) < 1e-6 for goal in (originals, 1 - originals))
    assert (same ^ translated).all()
    assert 80 < translated.sum() < 120


def test_the_head_alone_leaves_the_backbone_and_its_norms_as_they_were():
    engine = make_engine("shapemix-head", backbone="resnet18", steps=2)
    before = weights_of(engine.learner.network.blocks)
    torch.testing.assert_close(weights_of(run_to_end(engine).learner.network.blocks), before, atol=0, rtol=0)


def test_shrinkage_gives_way_where_the_classes_need_faint_features(monkeypatch):
    def last_row(nuisance):
        engine = make_engine("shapemix-head", make_sources(count=300), steps=20, **NO_VIEWS, crop=1, flip=False)
        pixels, labels = engine.sources.bank.images.shards[0], engine.sources.bank.labels.shards[0]
        # Two features tell the class, and all the others are one nuisance.
        noise = np.random.default_rng(0).integers(nuisance, size=300)
        pixels[:, 0, 0] = np.stack([20 * (labels == 1), 20 * (labels == 2), noise], 1)
        monkeypatch.setattr(engine.learner.network, "run", lambda x: x[:, torch.arange(1024).clamp_max(2), 0, 0])
        return run_to_end(engine).history.rows[-1]

    assert last_row(1)["validation/shrinkage"] == SHRINKAGES[0]
    hard = last_row(200)
    assert hard["validation/shrinkage"] < SHRINKAGES[0]
    assert hard["validation/accuracy"] > 90

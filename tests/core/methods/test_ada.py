"""ADA, and the two methods that build on it."""

import copy

import pytest
import torch
from torch.nn import functional as F

from sdg.errors import UserError
from tests.support import make_engine, make_sources, weights_of


@pytest.mark.parametrize("name", ["ada", "me-ada", "m-ada"])
def test_ascent_raises_the_objective_whatever_the_batch_and_changes_no_weight(name):
    engine = make_engine(name, ascent_steps=3, ascent_rate=500)
    method, batch = engine.learner, engine.batch()
    before = weights_of(method)
    with engine.evaluating():
        objective, copies = method.objective(batch.images, batch.labels), method.ascend(batch.images, batch.labels)
        assert objective(copies) > objective(batch.images)
        torch.testing.assert_close(method.ascend(batch.images[:2], batch.labels[:2]), copies[:2], atol=2e-3, rtol=0)
    assert (copies - batch.images)[:2].abs().max() > 0.01
    torch.testing.assert_close(method.state_dict(), before, atol=0, rtol=0)


def test_me_ada_adds_the_entropy_to_adas_objective():
    plain, engine = make_engine("ada").learner, make_engine("me-ada", eta=3)
    batch, copies = engine.batch(), torch.rand(12, 3, 24, 24)
    first, second = (method.objective(batch.images, batch.labels)(copies) for method in (plain, engine.learner))
    entropy = torch.distributions.Categorical(logits=plain.network(copies)).entropy().mean()
    torch.testing.assert_close(second, first + 3 * entropy)


def test_the_pool_grows_as_in_the_papers_until_the_run_or_the_memory_bounds_it():
    assert make_engine("ada", steps=1000, rounds=3).learner.bounds == [0, 48, 96, 144]
    assert make_engine("me-ada", steps=1000).learner.bounds == [0, 48, 144, 336]
    assert make_engine("ada", steps=10, rounds=2).learner.bounds == [0, 12, 24]
    assert 2**19 < make_engine("ada", make_sources(side=64), steps=1000, pool_mb=1).learner.copies.nbytes <= 2**20
    with pytest.raises(UserError, match="after the end"):
        make_engine("ada", rounds=100)


@pytest.mark.parametrize(
    ("name", "steps", "due"),
    [
        ("ada", 10_001, [100, 200, 300, 400, 500, 600]),  # the releases' run
        ("me-ada", 10_001, [100, 200, 300]),
        ("me-ada", 40_000, [400, 800, 1200]),
        ("m-ada", 500, [100, 200, 300]),
        ("m-ada", 40, [10, 20, 30]),
    ],
)
def test_rounds_come_as_in_the_releases_and_no_sooner_unless_the_run_is_too_short(name, steps, due):
    assert make_engine(name, steps=steps).learner.due == due


def test_batches_hold_copies_in_their_share_of_the_pool_with_their_own_labels():
    engine = make_engine("ada", steps=100, rounds=1, min_interval=1, ascent_steps=1, flip=False)
    engine.advance()
    assert engine.learner.filled == 0
    engine.advance()
    method, source = engine.learner, engine.sources.bank.batch(engine.sources.train.repeat(10))
    drawn = method.from_pool(source)
    assert 0.4 < (drawn.images != source.images).flatten(1).any(1).float().mean() < 0.6
    nearest = torch.cdist(drawn.images.flatten(1), source.images[::10].flatten(1)).argmin(1)
    assert torch.equal(drawn.labels, source.labels[::10][nearest])


def test_m_ada_scores_the_copies_after_a_step_on_the_source_and_differentiates_through_it():
    engine = make_engine("m-ada", make_sources(side=16), inner_lr=0.5, batch_size=4)
    method, source, copies = engine.learner, engine.batch(), engine.batch()
    stepped = copy.deepcopy(method.network)
    F.cross_entropy(stepped(source.images), source.labels).backward()
    torch.optim.SGD(stepped.parameters(), lr=0.5).step()
    expected = F.cross_entropy(stepped(copies.images), copies.labels) / 2
    actual = method.meta_loss(source, copies)["copies"]
    torch.testing.assert_close(actual, expected)

    bias = method.network.head.bias
    [slope] = torch.autograd.grad(actual, bias)
    bias.data[0] += 0.01
    above = method.meta_loss(source, copies)["copies"]
    bias.data[0] -= 0.02
    below = method.meta_loss(source, copies)["copies"]
    torch.testing.assert_close((above - below) / 0.02, slope[0], atol=1e-3, rtol=0)


def test_m_ada_teaches_its_autoencoder_the_source_before_the_first_round():
    engine = make_engine("m-ada", steps=2, rounds=1, ascent_steps=1, autoencoder_updates=10)
    method, images = engine.learner, engine.batch().images
    before = method.autoencoder.loss(images)["reconstruction"]
    method.add_round(engine, 0)
    assert method.autoencoder.loss(images)["reconstruction"] < 0.9 * before

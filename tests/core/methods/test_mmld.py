import numpy as np
import torch

from sdg.core.losses import reverse_gradient
from sdg.core.methods.mmld import renumbered
from tests.support import make_engine, make_sources


def test_clusters_recover_domains_that_it_was_never_told_of():
    sources = make_sources(domains=3, count=30)
    engine = make_engine("mmld", sources)
    engine.advance()
    found, true = engine.learner.domains.numpy()[sources.train], sources.bank.domains[sources.train]
    assert len(set(zip(found, true, strict=True))) == len(set(found)) == 3
    torch.testing.assert_close(engine.learner.rarity, torch.full((3,), 1 / 24))


def test_clusters_follow_the_style_even_where_the_classes_differ_more():
    sources = make_sources(count=30)
    labels, is_tinted = np.arange(30) % 3, np.arange(30) % 2
    pixels = sources.bank.images.shards[0]
    pixels[:] = (100 * labels)[:, None, None, None]
    pixels[is_tinted == 1, ..., 0] += 20
    engine = make_engine("mmld", sources, clusters=2)
    engine.advance()
    found = engine.learner.domains.numpy()[sources.train]
    assert len(set(zip(found, is_tinted[sources.train], strict=True))) == len(set(found)) == 2


def test_clusters_keep_their_numbers():
    assert renumbered(np.array([2, 2, 0, 0, 1, 1]), np.array([0, 0, 1, 1, 2, 1]), 3).tolist() == [0, 0, 1, 1, 2, 2]


def test_the_network_climbs_the_discriminators_loss():
    values = torch.randn(4, requires_grad=True)
    assert torch.equal(reverse_gradient(values, 0.3), values)
    engine = make_engine("mmld")
    method, batch = engine.learner.eval(), engine.batch()
    weight = method.network.blocks["conv1"].weight
    honest = method.task.loss(method.discriminator(method.network.run(batch.images)), method.domains[batch.rows])
    reversed_loss = method.adversarial_loss(batch, ramp=0.5)["domain"]
    expected, actual = (torch.autograd.grad(loss, weight)[0] for loss in (-0.5 * honest, reversed_loss))
    torch.testing.assert_close(actual, expected, atol=1e-8, rtol=1e-3)

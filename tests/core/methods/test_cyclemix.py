import numpy as np
import torch
from scipy import stats

from sdg.core.data.bank import ShardedArray
from tests.support import make_engine, make_sources


def mixed_and_plain(views, **values):
    """CycleMix's next batch with these views of the images, and the same rows untouched."""
    sources = make_sources(3)
    sources.bank.translations = [ShardedArray([view(sources.bank.images.shards[0])]) for view in views]
    engine = make_engine("cyclemix", sources, batch_size=30, **{"flip": False} | values)
    batch = engine.learner.batch(engine)
    return batch, sources.bank.batch(batch.rows.numpy())


def test_identity_translators_return_the_image():
    mixed, plain = mixed_and_plain([np.copy, np.copy])
    torch.testing.assert_close(mixed.images, plain.images)


def test_half_the_batch_changes_in_every_source_by_weights_that_sum_to_one():
    def primary(channel):
        return lambda pixels: np.zeros_like(pixels) + np.eye(3, dtype=np.uint8)[channel] * 255

    mixed, plain = mixed_and_plain([primary(0), primary(1)])
    changed = (mixed.images != plain.images).flatten(1).any(1)
    assert changed.sum() == 15
    assert set(mixed.domains[changed].tolist()) == {0, 1, 2}
    weights = (2 * mixed.images - plain.images)[changed].mean((2, 3))
    torch.testing.assert_close(weights, weights[:1].expand(15, 3))
    assert weights[0, :2].min() > 0
    torch.testing.assert_close(weights[0, :2].sum(), torch.tensor(1.0))


def test_an_image_and_its_translations_share_a_crop_and_a_flip():
    mixed, _ = mixed_and_plain([np.invert, np.invert], crop=0.3, flip=True)
    is_flat_grey = ((mixed.images - 0.5).abs() < 1e-5).flatten(1).all(1)
    assert is_flat_grey.sum() == 15


def test_mixtures_are_the_papers_equation_with_weights_that_are_uniform_on_the_simplex():
    """Eq. 1 is x + Σ aⱼ·Gⱼ(x), and sdg halves it. The weights are recovered from each mixture by least squares."""
    method = make_engine("cyclemix", make_sources(3)).learner
    images, *translations = torch.rand(3, 2, 3, 4, 4)
    basis, drawn = torch.stack(translations).flatten(1).T, []
    for _ in range(300):
        added = (2 * method.mix(images, translations) - images).flatten()
        weights = torch.linalg.lstsq(basis, added).solution
        torch.testing.assert_close(basis @ weights, added)
        torch.testing.assert_close(weights.sum(), torch.tensor(1.0))
        drawn.append(weights[0].item())
    assert stats.kstest(drawn, "uniform").pvalue > 0.01

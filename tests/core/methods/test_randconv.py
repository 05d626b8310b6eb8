import pytest
import torch
from torch.distributions import Categorical, kl_divergence

from sdg.core.losses import disagreement
from sdg.errors import UserError
from tests.support import make_engine


def test_consistency_is_the_mean_divergence_from_the_average_prediction():
    logits = 3 * torch.randn(3, 5, 4)
    expected = kl_divergence(Categorical(logits=logits), Categorical(logits.softmax(2).mean(0))).mean()
    torch.testing.assert_close(disagreement(logits), expected)
    assert disagreement(logits[:1].expand(3, -1, -1)).abs() < 1e-6


def test_filters_have_every_size_and_keep_the_variance():
    method, impulse = make_engine("randconv", variant="image").learner, torch.full((1, 3, 9, 9), 0.5)
    impulse[0, :, 4, 4] = 1
    views = [method.filtered(impulse) for _ in range(600)]
    responses = torch.cat([2 * view - 1 for view in views if not torch.equal(view, impulse)])
    assert 250 < len(responses) < 350
    assert set((responses[:, 0].abs() > 1e-6).any(1).sum(1).tolist()) == {1, 3, 5, 7}
    assert responses.square().sum((2, 3)).mean() == pytest.approx(1, rel=0.15)


def test_even_kernels_are_refused():
    with pytest.raises(UserError, match="odd sides"):
        make_engine("randconv", kernels="3,4")

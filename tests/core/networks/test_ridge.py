import numpy as np
import torch
from sklearn.linear_model import Ridge as Reference
from torch import nn

from sdg.core.networks.ridge import Ridge


def test_sums_over_batches_give_scikit_learns_ridge_up_to_a_scale():
    torch.manual_seed(0)
    labels = torch.arange(120) % 4
    features = torch.randn(120, 9) + torch.randn(4, 9)[labels] + 5
    ridge, head = Ridge(9, 4), nn.Linear(9, 4)
    for part in zip(features.split(50), labels.split(50), strict=True):
        ridge.add(*part)
    ridge.fit(head, 3.0)
    penalty = 3.0 * len(features) * features.var(0, correction=0).mean().item()
    goals = (np.eye(4) - 0.25)[labels]
    expected = Reference(penalty).fit(features.double(), goals).predict(features.double())
    scores = head(features).detach().numpy()
    np.testing.assert_allclose(scores / scores.std(), expected / expected.std(), atol=1e-4)
    margins = scores[np.arange(120), labels]
    assert abs(margins.mean() - np.log(36)) < 1e-3


def test_a_class_that_was_never_drawn_scores_nothing():
    ridge, head = Ridge(2, 3), nn.Linear(2, 3)
    ridge.add(torch.eye(2), torch.tensor([0, 2]))
    ridge.fit(head, 1.0)
    scores = head(torch.eye(2))
    assert scores.argmax(1).tolist() == [0, 2]
    assert not scores[:, 1].any()

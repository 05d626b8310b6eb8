import torch

from sdg.core.losses import mmd, supervised_contrastive
from tests.scenes import make_depth_sources
from tests.support import make_engine, run_to_end


def test_class_mmd_is_the_mean_over_the_classes_present():
    first, second, labels = torch.randn(7, 4), torch.randn(7, 4) + 1, torch.tensor([0, 5, 0, 5, 5, 2, 0])
    expected = torch.stack([mmd(first[labels == label], second[labels == label]) for label in (0, 2, 5)]).mean()
    torch.testing.assert_close(mmd(first, second, labels), expected)


def test_contrastive_loss_equals_the_sum_over_pairs():
    points, labels = torch.randn(6, 4), [0, 1, 0, 1, 0, 0]
    odds = (torch.cosine_similarity(points[:, None], points, dim=2) / 0.5).exp()
    expected = sum(
        -(odds[i, j] / (odds[i].sum() - odds[i, i])).log() / (labels.count(labels[i]) - 1)
        for i in range(6)
        for j in range(6)
        if i != j and labels[i] == labels[j]
    )
    torch.testing.assert_close(supervised_contrastive(points, torch.tensor(labels), 0.5), expected / 6)


def test_the_stylizer_learns_to_lower_the_mutual_information():
    engine = make_engine("l2d", beta=0, stylizer_lr=50)
    method, batch = engine.learner.eval(), engine.batch()

    def bound():
        torch.manual_seed(0)
        return method.stylizer_loss(batch)["club"]

    before = bound()
    for _ in range(3):
        engine.update("stylizer", bound)
    assert bound() < before


def test_on_depth_it_trains_without_the_class_terms():
    engine = run_to_end(make_engine("l2d", make_depth_sources(10), backbone="unet-small", steps=2, batch_size=2))
    terms = {name for name in engine.history.rows[-1] if name.startswith(("model", "stylizer"))}
    assert terms == {"model/task", "model/likelihood", "stylizer/club"}

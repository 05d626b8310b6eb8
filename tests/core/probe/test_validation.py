import numpy as np
import pytest
import torch
from torch.nn import functional as F

from sdg.core.probe.augmenting import augment
from sdg.core.probe.examples import FOLDS, Embedded, Examples
from sdg.core.probe.heads import Fitting, HeldOut
from sdg.core.probe.validation import cross_validate, tune

WIDTH, CLASSES = 16, 3
CENTRES = 4 * torch.eye(CLASSES, WIDTH)


def examples_of(labels, units=None, domains=None):
    rows = np.arange(len(labels))
    keys = np.random.default_rng(0).permutation(len(labels))
    domains = np.zeros_like(rows) if domains is None else domains
    return Examples.of(rows, labels.max() + 1, labels, keys, rows if units is None else units, domains, seed=0)


def fitting_of(count=90, noise=1.0, names=None, **options):
    examples = examples_of(np.arange(count) % CLASSES, **options)
    features = CENTRES[examples.labels] + noise * torch.randn(count, WIDTH)
    return Fitting(examples, [Embedded(examples.rows, features.__getitem__)], names), features


@pytest.mark.parametrize("seed", range(3))
def test_folds_keep_units_whole_and_classes_even(seed):
    random = np.random.default_rng(seed)
    units = random.integers(150, size=400)
    labels = units % 4
    folds = examples_of(labels, units).folds
    assert all(len(set(folds[units == unit])) <= 1 for unit in range(150))
    counts = np.array([np.bincount(labels[folds == fold]) for fold in range(FOLDS)])
    assert np.ptp(counts, axis=0).max() <= 2


def test_domains_are_left_out_only_if_they_share_classes():
    labels = np.arange(40) % 4
    assert examples_of(labels).site_folds is None
    assert examples_of(labels, domains=labels // 2).site_folds is None
    assert examples_of(labels, domains=np.arange(40) // 20).site_folds.tolist() == [0] * 20 + [1] * 20


def test_held_out_logits_are_those_of_a_ridge_regression_on_the_other_folds():
    fitting, features = fitting_of(noise=3)
    examples = fitting.examples
    for rows, logits, _ in HeldOut(fitting, shrinkage=0.3, trust=0).outputs(examples.rows):
        others = np.setdiff1d(examples.rows, rows)
        inputs, targets = features[others].double(), F.one_hot(torch.from_numpy(examples.labels[others])).double()
        mean = inputs.mean(0)
        penalty = (0.3 * (inputs - mean).square().sum() / WIDTH).sqrt() * torch.eye(WIDTH)
        stacked = torch.cat([inputs - mean, penalty]), torch.cat([targets - 1 / CLASSES, torch.zeros(WIDTH, CLASSES)])
        expected = (features[rows] - mean) @ torch.linalg.lstsq(*stacked).solution
        torch.testing.assert_close(F.normalize(logits.flatten(), dim=0), F.normalize(expected.flatten(), dim=0).float())


def test_copies_do_not_flatter_the_score():
    """The labels are random, so only an image's twin in training could give them away."""
    labels, features = (
        np.random.default_rng(0).integers(2, size=40).repeat(2),
        torch.randn(40, 200).repeat_interleave(2, 0),
    )

    def score(units):
        examples = examples_of(labels, units)
        [outcome] = cross_validate(
            Fitting(examples, [Embedded(examples.rows, features.__getitem__)], None), [0.01], [0]
        )
        return outcome.score.item()

    assert score(np.arange(80)) > 85
    assert score(np.arange(80) // 2) < 70


def test_names_are_trusted_only_if_the_images_bear_them_out():
    true_names = F.normalize(CENTRES)
    tuned = tune(fitting_of(noise=0.3, names=true_names)[0])
    assert (tuned.trust, tuned.names_are_borne_out) == (0.7, True)
    # These do no harm on the source, where nothing varies their way, but would in a style that does.
    tuned = tune(fitting_of(noise=0.01, names=torch.eye(WIDTH)[-CLASSES:])[0])
    assert (tuned.trust, tuned.names_are_borne_out) == (0, False)
    assert tune(fitting_of(noise=0.3, names=true_names.roll(1, 0))[0]).trust == 0


def test_with_one_image_of_each_class_the_names_still_count():
    tuned = tune(fitting_of(count=CLASSES, noise=0.1, names=F.normalize(CENTRES))[0])
    assert (len(tuned.outcome.labels), tuned.trust) == (0, 0.7)


def test_each_view_gets_its_verdict():
    fitting, plain = fitting_of(noise=0.5)
    offset = torch.zeros(WIDTH)
    offset[[0, -1]] = 8  # towards the first class, and along a direction that gives the change away
    views = {"plain": plain, "same": plain, "shifted": plain + offset, "scrambled": plain[torch.randperm(len(plain))]}

    def embed(view, rows):
        return Embedded(rows, views[view].__getitem__)

    augmented, tuned, verdicts = augment(fitting, tune(fitting), ["same", "shifted", "scrambled"], embed)
    assert verdicts == {"same": "idle", "shifted": "pays", "scrambled": "changes labels"}
    head = augmented.fitted_to(fitting.examples.rows, tuned.shrinkage, tuned.trust)
    assert (head(views["shifted"]).argmax(1).numpy() == fitting.examples.labels).mean() > 0.95

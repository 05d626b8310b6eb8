import numpy as np
import pytest
from scipy import stats

from sdg.core.networks.backbones import BACKBONES
from sdg.core.search.trials import Trial, TrialSettings, choose, trial_size
from tests.support import make_engine, make_sources, run_to_end


def test_a_clear_winner_is_taken_wherever_it_lies():
    choice = choose({"a": [40, 50, 46], "c": [50, 61, 55], "f": [60, 70, 65]})
    assert (choice.cut, choice.tied, choice.scores["f"]) == ("f", [], 65)


def test_a_tie_goes_to_the_earliest_cut_within_a_standard_error_of_the_best():
    noise = np.array([1, -1, 0])  # between a and c, this gives the gap a standard error of 2 / √3 = 1.15
    assert choose({"a": 50 + noise, "c": 51.1 - noise}).cut == "a"
    choice = choose({"a": 50 + noise, "c": 51.2 - noise})
    assert (choice.cut, choice.tied) == ("c", ["a", "c"])


def test_a_trial_is_scored_on_no_image_that_it_trained_on():
    engine, trained = make_engine(Trial, cut="pool1", steps=3, batch_size=8), set()
    loss = engine.learner.loss
    engine.learner.loss = lambda batch: trained.update(batch.rows.tolist()) or loss(batch)
    run_to_end(engine)
    assert set(engine.learner._unseen_rows(engine).tolist()) == set(range(60)) - trained


@pytest.mark.parametrize(("side", "style"), [(32, "lighting"), (64, "lines")])
def test_only_images_that_are_large_enough_are_scored_as_drawings(side, style):
    engine = run_to_end(make_engine(Trial, make_sources(count=10, side=side), cut="pool1", steps=1, batch_size=2))
    assert f"validation/{style}" in engine.history.rows[-1]


def test_two_candidates_are_compared_as_by_a_paired_t_test():
    random = np.random.default_rng(0)
    for _ in range(50):
        first, second = random.normal(50, 5, 4) + random.normal([[1], [0]], 1, (2, 4))
        choice = choose({"a": first, "b": second})
        assert choice.standard_error * 2**0.5 == pytest.approx(stats.sem(first - second))
        assert bool(choice.tied) == (stats.ttest_rel(first, second).pvalue / 2 > 0.05)


@pytest.mark.parametrize(
    ("name", "size", "expected"),
    [
        ("resnet18", 224, (112, 112)),
        ("resnet18", 96, (64, 64)),
        ("lenet", 32, (32, 32)),
        ("alexnet", 128, (95, 95)),
        ("swin-t", 224, (128, 128)),
        ("dinov2-small", 112, (70, 70)),
        ("unet", "640x192", (96, 320)),
    ],
)
def test_trials_shrink_the_images_to_a_size_that_every_candidate_takes(name, size, expected):
    backbone = BACKBONES[name]
    assert trial_size(TrialSettings.parse({"size": size, "candidates": backbone.usable_cuts}), backbone) == expected

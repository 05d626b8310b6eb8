import pytest
import torch

from sdg.core.networks.backbones import BACKBONES
from sdg.core.networks.backbones.spec import Backbone
from sdg.core.search.gumbel import CoarseToFineSearch, GumbelSearch, search_among
from sdg.core.search.loss_test import LossTest
from sdg.models.file import read_state, write_state
from tests.support import make_engine, run_to_end, weights_of

CUTS = ("conv1", "pool1", "pool2")


def test_an_open_gate_is_the_network_with_that_one_destylizer():
    search, images = make_engine(GumbelSearch, candidates=CUTS).learner, torch.rand(4, 3, 24, 24)
    features, _ = search._run(images, torch.tensor([0.0, 1.0, 0.0]))
    del search.network.destylizers["conv1"], search.network.destylizers["pool2"]
    torch.testing.assert_close(features, search.network.run(images))


def test_the_search_moves_to_the_cut_with_the_lower_loss_and_stops_once_it_has_led_long_enough():
    engine = make_engine(GumbelSearch, candidates=CUTS, steps=200, patience=0.1, lr=1e-9, batch_size=4)
    # Magnified features align badly, whatever the rest of the network does.
    for cut in ("conv1", "pool2"):
        engine.learner.network.destylizers[cut][0].scale.data.fill_(10)
    run_to_end(engine)
    probabilities = engine.learner.probabilities()
    assert max(probabilities, key=probabilities.get) == "pool1"
    assert 20 <= engine.step < 200
    assert not engine.learner.tied()


def test_cuts_that_differ_only_by_noise_never_settle(chain):
    values = chain | {"candidates": ("cut0", "cut1", "cut2"), "steps": 150, "patience": 0.1}
    for seed in range(3):
        engine = run_to_end(make_engine(GumbelSearch, **values, seed=seed))
        assert engine.step == 150
        assert len(engine.learner.tied()) > 1


def test_the_loss_test_finds_a_real_gap_in_falling_losses_and_none_in_noise():
    def is_ever_passed(gaps):
        test = LossTest(3)
        for step in range(400):
            drawn = int(torch.randint(3, ()))
            test.add(torch.eye(3)[drawn], 2 * 0.99**step + gaps[drawn] + 0.2 * torch.randn(()))
            if step % 4 == 0 and any(sum(test.beaten_by(leader)) == 2 for leader in range(3)):
                return True
        return False

    assert is_ever_passed([0.2, 0, 0.2])
    assert not any(is_ever_passed([0, 0, 0]) for _ in range(20))


def test_the_stylizer_opposes_the_network_on_the_same_objective():
    search = make_engine(GumbelSearch, candidates=("pool1",)).learner.eval()
    batch = search.sources.bank.batch(search.sources.train[:6])
    own, _ = search._terms(batch, torch.ones(1), fresh=False)
    opposed = search.stylizer_loss(batch)
    torch.testing.assert_close([opposed["task"], opposed["alignment"]], [-own["task"], -own["alignment"]])


def test_the_stylizers_update_leaves_the_network_and_the_logits():
    engine = make_engine(GumbelSearch, candidates=CUTS)
    before = weights_of(engine.learner)
    engine.update("stylizer", engine.learner.stylizer_loss, engine.batch())
    changed = {name for name, value in engine.learner.state_dict().items() if not torch.equal(value, before[name])}
    assert {name.split(".")[0] for name in changed} == {"stylizer"}


def test_more_than_ten_candidates_are_searched_coarse_to_fine():
    cuts = BACKBONES["vgg11"].cuts
    assert len(cuts) == 20
    assert search_among(cuts[:10]) is GumbelSearch
    assert search_among(cuts[:11]) is CoarseToFineSearch


@pytest.fixture
def chain(monkeypatch):
    """A backbone with twenty cuts that leave the features as they are, so that only the destylizers differ."""
    cuts = tuple(f"cut{number}" for number in range(20))

    def build(size, weights):
        return {"pool": torch.nn.AvgPool2d(6), **{cut: torch.nn.Identity() for cut in cuts}, "end": torch.nn.Flatten()}

    monkeypatch.setitem(BACKBONES, "chain", Backbone("", build, cuts, hidden=8))
    return {"backbone": "chain", "candidates": cuts, "batch_size": 4}


@pytest.mark.parametrize(("best", "coarse"), [(0, 2), (13, 14), (19, 18)])
def test_the_fine_round_finds_a_cut_that_the_coarse_round_skipped(chain, best, coarse):
    still = {"lr": 1e-9, "stylizer_lr": 1e-9}
    engine = make_engine(CoarseToFineSearch, **chain, steps=120, patience=0.3, choice_lr=0.2, alpha=10, **still)
    search = engine.learner
    while not engine.done:
        # Features align worse the more they are magnified.
        for number, destylizer in enumerate(search.network.destylizers.values()):
            destylizer[0].scale.data.fill_((1 + 9 * abs(number - best)) ** 0.5)
        engine.advance()
    probabilities = search.probabilities()
    assert (search.winner, max(probabilities, key=probabilities.get)) == (coarse, f"cut{best}")
    assert engine.step >= 40 + 36
    for row in engine.history.rows:
        shares = [row[f"probability/{cut}"] for cut in chain["candidates"]]
        assert sum(shares) == pytest.approx(1)
        assert sum(share > 0 for share in shares) <= 7


def test_a_coarse_to_fine_search_resumes_exactly_in_either_round(chain, tmp_path):
    def fresh():
        return make_engine(CoarseToFineSearch, **chain, steps=6, patience=1)

    straight, resumed = run_to_end(fresh()), fresh()
    while not resumed.done:
        resumed.advance()
        write_state(tmp_path / "checkpoint", *resumed.state())
        resumed = fresh()
        resumed.restore(*read_state(tmp_path / "checkpoint"))
    assert straight.learner.winner >= 0
    torch.testing.assert_close(resumed.learner.state_dict(), straight.learner.state_dict(), atol=0, rtol=0)
    assert resumed.history.rows == straight.history.rows

import torch

from sdg.core.search import Search
from tests.support import make_engine, run_to_end, weights_of

CUTS = ("conv1", "pool1", "pool2")


def test_an_open_gate_is_the_network_with_that_one_destylizer():
    search, images = make_engine(Search, candidates=CUTS).learner, torch.rand(4, 3, 24, 24)
    features, _ = search._run(images, torch.tensor([0.0, 1.0, 0.0]))
    del search.network.destylizers["conv1"], search.network.destylizers["pool2"]
    torch.testing.assert_close(features, search.network.run(images))


def test_the_search_moves_to_the_cut_with_the_lower_loss_and_stops_once_it_has_led_long_enough():
    engine = make_engine(Search, candidates=CUTS, steps=200, patience=0.1, lr=1e-9, batch_size=4)
    # Magnified features align badly, whatever the rest of the network does.
    for cut in ("conv1", "pool2"):
        engine.learner.network.destylizers[cut][0].scale.data.fill_(10)
    run_to_end(engine)
    probabilities = engine.learner.probabilities()
    assert max(probabilities, key=probabilities.get) == "pool1"
    assert 20 <= engine.step < 60


def test_the_stylizers_update_leaves_the_network_and_the_logits():
    engine = make_engine(Search, candidates=CUTS)
    before = weights_of(engine.learner)
    engine.update("stylizer", engine.learner.stylizer_loss, engine.batch())
    changed = {name for name, value in engine.learner.state_dict().items() if not torch.equal(value, before[name])}
    assert {name.split(".")[0] for name in changed} == {"stylizer"}

import pytest
import torch
from torch import nn

from sdg.core.engine.selection import Swad, selection_for
from tests.support import make_engine, run_to_end


def selected_weight(rule, losses):
    """Each segment is two steps, in which the weight equals the segment's number."""
    network = nn.Linear(1, 1, bias=False)
    selection = selection_for(rule, network, "accuracy", len(losses))
    for number, loss in enumerate(losses):
        network.weight.data.fill_(number)
        for step in (1, 2):
            selection.after_step(network, (2 * number + step) / (2 * len(losses)))
        selection.after_validation(network, {"loss": loss, "accuracy": -loss})
    selection.apply_to(network)
    return network.weight.item()


@pytest.mark.parametrize(("rule", "expected"), [("last", 3), ("validation", 1), ("average", 2.5)])
def test_each_rule_keeps_the_weights_it_names(rule, expected):
    assert selected_weight(rule, [3, 1, 2, 2]) == expected


@pytest.mark.parametrize(
    ("losses", "window"),
    [
        ([5, 3, 1, 1.1, 1.2, 1.1], range(2, 6)),
        ([5, 1.3, 1.25, 1.2, 1, 1.1, 1.2], range(2, 7)),  # looks back, by two segments at most
        ([1, 1, 1, 9, 9, 9, 9, 9, 1, 9], range(9)),  # five bad segments are forgiven
        ([1, 1, 1, 9, 9, 9, 9, 9, 9, 1], range(3)),  # six close the valley
        ([5, 4, 3, 2, 1], None),
    ],
)
def test_swad_averages_the_valley(losses, window):
    assert Swad.window(losses) == window
    segments = window or [len(losses) - 1]
    assert selected_weight("swad", losses) == pytest.approx(sum(segments) / len(segments))


def test_averaged_weights_get_their_own_batch_norm_statistics():
    engine = run_to_end(make_engine("erm", backbone="resnet18", selection="average", steps=2, flip=False))
    network = engine.learner.network
    convolution, norm = network.blocks["stem"][:2]
    with torch.no_grad():
        actual = convolution(network.normalise(engine.sources.bank.batch(engine.sources.train).images))
    torch.testing.assert_close(norm.running_mean, actual.mean((0, 2, 3)), rtol=0.1, atol=0.02)

import pytest
import torch

from tests.support import make_engine, make_sources

GROUPS = {
    "destylizer": ("network.blocks.stem", "network.blocks.layer1", "network.blocks.layer2", "network.destylizers"),
    "head": ("network.blocks.layer3", "network.blocks.layer4", "network.head"),
    "stylizer": ("stylizer",),
}


@pytest.mark.parametrize("group", GROUPS)
def test_each_update_changes_all_of_its_own_group_and_nothing_else(group):
    engine = make_engine("stydesty", make_sources(side=32), backbone="resnet18", cut="layer2", lr=0.1, stylizer_lr=1)
    method = engine.learner
    before = {name: parameter.clone() for name, parameter in method.named_parameters()}
    engine.update(group, getattr(method, f"{group}_loss"), engine.batch())
    changed = {name for name, parameter in method.named_parameters() if not torch.equal(parameter, before[name])}
    own = {name for name in before if name.startswith(GROUPS[group])}
    # timm starts the last norm of each block at zero, so the layers before it have no gradient yet.
    assert {name for name in own if ".bn1." not in name} <= changed <= own
    assert all(parameter.grad is None for parameter in method.parameters())


def test_an_iteration_is_one_update_each_of_f_and_g_then_those_of_h():
    engine, calls = make_engine("stydesty", cut="pool1", head_steps=3), []
    engine.update = lambda group, loss, batch: calls.append((group, tuple(batch.rows.tolist())))
    engine.advance()
    assert [group for group, _ in calls] == ["destylizer", "stylizer", "head", "head", "head"]
    assert calls[0][1] == calls[1][1]
    assert len({rows for _, rows in calls}) == 4


def test_the_stylizer_learns_to_raise_the_destylizers_loss():
    engine = make_engine("stydesty", cut="pool1", beta=0, stylizer_lr=5)
    method, batch = engine.learner.eval(), engine.batch()

    def destylizer_loss():
        return sum(method._compare(method.inputs(batch, fresh=False), batch)[0].values()).item()

    before = destylizer_loss()
    for _ in range(5):
        engine.update("stylizer", method.stylizer_loss, batch)
    assert destylizer_loss() > before

import math

import pytest
import torch
from torch.nn import functional as F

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


def written_out(method, restyled, batch):
    """The terms of the paper's Eq. 6 and its MMD, from torch's layers and distributions, for a LeNet cut at pool1."""
    blocks, [adain], head = method.network.blocks, method.network.destylizers["pool1"], method.network.head

    def through(images):
        maps = F.max_pool2d(blocks["conv1"](images).relu(), 2).contiguous()
        maps = F.instance_norm(maps, weight=adain.scale, bias=adain.shift)
        hidden = blocks["dense"](F.max_pool2d(blocks["conv2"](maps).relu(), 2))
        return maps, F.leaky_relu(head.mean(hidden)), (head.log_variance(hidden).relu() / 2).exp()

    (maps, mean, deviation), (restyled_maps, restyled_mean, _) = through(batch.images), through(restyled)
    task = sum(F.cross_entropy(head.classifier(each), batch.labels) for each in (mean, restyled_mean)) / 2
    likelihood = -2 * torch.distributions.Normal(mean, deviation).log_prob(restyled_mean).mean() - math.log(2 * math.pi)
    both = torch.cat([mean, restyled_mean])
    width = torch.pdist(both).square().mean().detach()

    def kernel(first, second):
        distances = (first[:, None] - second).square().sum(2)
        return sum((-distances / (width * factor)).exp().mean() for factor in (1 / 4, 1 / 2, 1, 2, 4))

    mmd = kernel(mean, mean) + kernel(restyled_mean, restyled_mean) - 2 * kernel(mean, restyled_mean)
    return task, (maps - restyled_maps).square().mean(), likelihood, mmd


@pytest.mark.parametrize("equation", [6, 7])
def test_the_losses_and_their_gradients_are_the_papers(equation):
    engine = make_engine("stydesty", cut="pool1", alpha=0.3, perceptual=5, beta=0.7)
    method, batch = engine.learner.eval(), engine.batch()
    torch.manual_seed(1)
    task, distance, likelihood, mmd = written_out(method, method.stylizer(batch.images, equation == 6), batch)
    destylizer_loss = task + 0.3 * (distance + 5 * likelihood)
    torch.manual_seed(1)
    if equation == 6:
        expected, terms, trained = destylizer_loss, method.destylizer_loss(batch), method.network.blocks["conv1"]
    else:
        expected, terms, trained = 0.7 * mmd - destylizer_loss, method.stylizer_loss(batch), method.stylizer
    found, weights = sum(terms.values()), list(trained.parameters())
    torch.testing.assert_close(found, expected)
    gradients = [torch.autograd.grad(loss, weights) for loss in (found, expected)]
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-6)

"""What holds for every backbone."""

import pytest
import torch

from sdg.core.networks.backbones import BACKBONES
from sdg.core.networks.network import Blueprint, Network


@pytest.mark.parametrize("name", BACKBONES)
def test_split_equals_whole_at_every_cut(name):
    cuts = BACKBONES[name].cuts
    network = Network(Blueprint(backbone=name, size=(64, 96), classes=("a", "b"), cuts=cuts)).eval()
    images = torch.rand(2, 3, 64, 96)
    with torch.no_grad():
        whole = network.run(images)
        for cut in cuts:
            torch.testing.assert_close(network.run(network.run(images, until=cut), after=cut), whole)
            halves = [*network.parameters_in(until=cut), *network.parameters_in(after=cut)]
            assert sorted(map(id, halves)) == sorted(map(id, network.parameters()))


def test_resnet_equals_torchvisions_with_the_same_weights():
    from torchvision.models import resnet18

    reference, images = resnet18().eval(), torch.rand(2, 3, 64, 64)
    network = Network(Blueprint(backbone="resnet18", size=(64, 64), classes=("a", "b")), reference.state_dict()).eval()
    reference.fc = torch.nn.Identity()
    torch.testing.assert_close(network.run(images), reference(network.normalise(images)), atol=1e-4, rtol=1e-4)

import json

import torch
from torch import nn
from torch.nn import functional as F

from sdg.core.networks.graph import GraphNetwork, trace
from sdg.core.networks.network import Blueprint


class Varied(nn.Module):
    """Operations from heads and backbones in the literature."""

    def __init__(self):
        super().__init__()
        norms = nn.InstanceNorm2d(8, affine=True), nn.GroupNorm(2, 8), nn.PReLU(), nn.Hardswish(), nn.SiLU(True)
        self.maps = nn.Sequential(nn.Conv2d(3, 8, 3, padding=1, padding_mode="reflect"), *norms, nn.MaxPool2d(2))
        self.mixer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
        self.linear = nn.utils.parametrizations.weight_norm(nn.Linear(8, 8))
        self.unused, self.prototypes = nn.Linear(777, 1), torch.randn(3, 8)

    def forward(self, images):
        with torch.no_grad():
            images = torch.fft.irfft2(torch.fft.rfft2(images).abs() + 0 * images[..., :9])
        maps = F.interpolate(self.maps(images), scale_factor=1.5, mode="bilinear").roll(1, 2)
        maps = F.adaptive_avg_pool2d(maps, 4) + F.adaptive_max_pool2d(maps, 4) + maps.std((2, 3), keepdim=True)
        tokens = self.mixer(maps.flatten(2).mT)
        tokens[:, 0] = tokens.masked_fill(tokens < -9, -torch.inf).topk(2, 1).values.cumsum(1).logsumexp(1)
        features = self.linear(torch.einsum("btc->bc", tokens) / 16)
        return F.cosine_similarity(features[:, None], self.prototypes, 2) - torch.cdist(features, self.prototypes)


def test_a_graph_survives_json_and_answers_as_its_module_does():
    model = Varied().eval()
    graph, weights = trace(model, (16, 16), "classification")
    blueprint = Blueprint(backbone="mine:Varied", size=(16, 16), classes=("a", "b", "c"))
    network = GraphNetwork(blueprint, json.loads(json.dumps(graph)), weights)
    for count in (1, 5, 40):
        images = torch.rand(count, 3, 16, 16)
        torch.testing.assert_close(network(images), model(images), atol=1e-4, rtol=1e-4)
    assert all(777 not in weight.shape for weight in weights.values())

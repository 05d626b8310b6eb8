"""The pretrained network, kept so that the features of the one that learns can be held close to its own."""

import copy

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sdg.core.data.sources import Sources
from sdg.core.engine.device import to_device
from sdg.core.engine.loop import Engine
from sdg.core.engine.settings import EngineSettings
from sdg.core.networks.network import Network
from sdg.core.networks.ridge import Ridge


class Anchor(nn.Module):
    rows: Tensor  # in order, of the source images that the run draws
    features: Tensor  # of each of those, whole and unchanged
    centre: Tensor  # the mean feature, about which angles are measured

    def __init__(self, network: Network, sources: Sources, settings: EngineSettings) -> None:
        super().__init__()
        self.pretrained = copy.deepcopy(network)
        self.pretrained.destylizers.clear()
        self.batches = settings.steps + 1  # a destylizer starts from a batch of its own
        # One spare entry at the end stands for any other row, which a step that is only being timed may draw.
        most = min(len(sources.train), self.batches * settings.batch_size) + 1
        self.register_buffer("rows", torch.full((most,), len(sources.bank.domains)))
        self.register_buffer("features", torch.zeros(most, network.width))
        self.register_buffer("centre", torch.zeros(network.width))

    def measure(self, engine: Engine) -> Ridge:
        """Find each image's features once, and not every time it is drawn. A head can be fitted to the result."""
        ridge, done = to_device(Ridge(len(self.centre), len(engine.sources.classes)), engine.device), 0
        drawn = np.unique([engine.sampler.rows(number) for number in range(self.batches)])
        for batch in engine.sources.bank.batches(drawn, self.pretrained.eval()):
            span = slice(done, done + len(batch))
            done += len(batch)
            self.rows[span], self.features[span] = batch.rows, self.of_images(batch.images)
            ridge.add(self.features[span], batch.labels)
        self.centre.copy_(ridge.mean.float())
        return ridge

    def of_rows(self, rows: Tensor) -> Tensor:
        return self.features[torch.searchsorted(self.rows, rows)]

    @torch.no_grad()
    def of_images(self, images: Tensor) -> Tensor:
        return self.pretrained.eval().run(images).float()

    def forward(self, features: Tensor, goals: Tensor) -> Tensor:
        return 1 - F.cosine_similarity(features.float() - self.centre, goals - self.centre).mean()

    @torch.no_grad()
    def rewind(self, network: Network, share: float) -> None:
        for learnt, pretrained in zip(network.blocks.parameters(), self.pretrained.blocks.parameters(), strict=True):
            learnt.lerp_(pretrained, share)

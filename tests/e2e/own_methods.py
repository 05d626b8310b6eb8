"""What users write. The tests copy this file and name it on the command line."""

import copy
import random

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from sdg.core.method import Method


class LinearProbe(Method):
    def setup(self):
        self.network.blocks.requires_grad_(False)


class Cosine(nn.Linear):
    """It has the weights of a stock head, and other answers."""

    def forward(self, features):
        return 10 * F.linear(F.normalize(features), F.normalize(self.weight)) + self.bias


class CosineHead(Method):
    def setup(self):
        self.network.head = Cosine(self.network.width, len(self.sources.classes))


class MlpHead(Method):
    def setup(self):
        hidden = nn.Linear(self.network.width, 16), nn.BatchNorm1d(16), nn.GELU(), nn.Dropout()
        self.network.head = nn.Sequential(*hidden, nn.Linear(16, len(self.sources.classes)))


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.maps = nn.Sequential(nn.Conv2d(3, 8, 5, 4), nn.BatchNorm2d(8), nn.ReLU())
        self.attention = nn.MultiheadAttention(8, 2, batch_first=True)

    def forward(self, images):
        tokens = self.maps(images).flatten(2).transpose(1, 2)
        tokens = tokens + torch.linspace(0, 1, tokens.shape[1], device=images.device)[:, None]
        return self.attention(tokens, tokens, tokens)[0].reshape(images.shape[0], -1)


class FrozenTeacher(Method):
    def setup(self):
        self.teacher = nn.Sequential(Net(), nn.Linear(200, 3)).eval().requires_grad_(False)

    def loss(self, batch):
        logits = self.network(batch.images)
        return self.task.loss(logits, batch.labels) + F.mse_loss(logits, self.teacher(batch.images))


class WholeNetwork(Method):
    def setup(self):
        self.network = nn.Sequential(Net(), nn.Linear(200, 3))


class Unscored(Method):
    def setup(self):
        self.model = nn.Linear(self.network.width, len(self.sources.classes))

    def loss(self, batch):
        return self.task.loss(self.model(self.network.run(batch.images)), batch.labels)


class OwnClassifier(Unscored):
    def predict(self, images):
        return self.model(self.network.run(images))


class Headless(Unscored):
    def setup(self):
        super().setup()
        self.network.head = nn.Identity()


class Memory:
    def __init__(self):
        self.logits, self.random = [], np.random.default_rng(0)


class OwnOptimizer(Method):
    """A plain loop, with every kind of state that is neither a parameter nor a buffer."""

    def setup(self):
        self.optimizer = torch.optim.Adam(self.network.parameters(), 1e-3)
        self.schedulers = [torch.optim.lr_scheduler.MultiStepLR(self.optimizer, [3], 0.5)]
        self.count, self.previous, self.memory = 0, None, Memory()

    def start(self, engine):
        self.network.blocks["conv1"].requires_grad_(False)

    def step(self, engine):
        batch = engine.batch()
        logits = self.network(batch.images) * (random.random() + np.random.rand() + self.memory.random.random())
        past = sum(self.memory.logits) + (0 if self.previous is None else self.previous)
        self.task.loss(logits + past, batch.labels).backward()
        self.count += 1
        self.previous = logits.detach().bfloat16()
        self.memory.logits.append(logits.detach())
        if self.count % 2 == 0:
            self.optimizer.step()
            self.optimizer.zero_grad()
            self.schedulers[0].step()


class LateTeacher(Method):
    def start(self, engine):
        self.teacher = copy.deepcopy(self.network)


class LateOptimizer(Method):
    def start(self, engine):
        self.optimizer = torch.optim.Adam(self.parameters())


class KeepsIterator(Method):
    def setup(self):
        self.rates = iter(range(100))


class DomainBedStyle(Method):
    def update(self, minibatches, unlabeled=None):
        raise NotImplementedError


class Branching(Method):
    def predict(self, images):
        return self.network(images if images.mean() > 0.5 else 1 - images)

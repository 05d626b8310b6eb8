import math
import warnings

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from sdg.core.data.bank import Batch, Rows, send
from sdg.core.engine.loop import Engine
from sdg.core.losses import entropy, reverse_gradient
from sdg.core.method import Method, MethodSettings
from sdg.core.methods._styles import style_layers, style_of
from sdg.errors import UserError
from sdg.settings import Name, Several

COMPONENTS, HIDDEN = 256, 1024
FEWEST_CLUSTERINGS = 3


class MmldSettings(MethodSettings):
    clusters: int = Field(3, ge=2)
    """K: how many latent domains the training images are grouped into."""
    layers: Several[Name] = ()
    """The cuts whose styles are clustered. By default the ends of the first two stages, but not the last map."""
    reversal: float = Field(1.0, ge=0)
    """Final strength of the gradient that the network gets against the domain discriminator."""
    entropy: float = Field(1.0, ge=0)
    """Final weight of the predictions' entropy."""


class Mmld(Method):
    """Finds latent domains by clustering styles, and learns features that hide them (Matsuura and Harada 2020)."""

    Settings = MmldSettings
    settings: MmldSettings
    revision = 2
    trains_on = ()
    domains: Tensor  # the cluster of each row of the bank
    rarity: Tensor  # each cluster's inverse size

    def setup(self) -> None:
        settings, count = self.settings, len(self.sources.train)
        if settings.clusters > count:
            raise UserError(f"clusters={settings.clusters} is more than the {count} training images. Lower it.")
        self.layers = style_layers(self.network, settings.layers, stages=2)
        self.period = math.ceil(min(count / settings.batch_size, settings.steps / FEWEST_CLUSTERINGS))
        self.register_buffer("domains", torch.zeros(len(self.sources.bank.domains), dtype=torch.int64))
        self.register_buffer("rarity", torch.ones(settings.clusters))
        self.discriminator = nn.Sequential(
            *(nn.Linear(self.network.width, HIDDEN), nn.ReLU(), nn.Dropout()),
            *(nn.Linear(HIDDEN, HIDDEN), nn.ReLU(), nn.Dropout()),
            nn.Linear(HIDDEN, settings.clusters),
        )

    def step(self, engine: Engine) -> None:
        if engine.step % self.period == 0:
            engine.history.collect()  # a run that has diverged stops here, with the usual message
            with engine.evaluating():
                self.cluster()
        # The ramp of Ganin and Lempitsky (2015): 2 / (1 + exp(−10 p)) − 1, which equals tanh(5 p).
        engine.update("model", self.adversarial_loss, engine.batch(), math.tanh(5 * engine.progress))

    def adversarial_loss(self, batch: Batch, ramp: float) -> dict[str, Tensor]:
        features = self.network.run(batch.images)
        logits = self.network.head(features)
        guesses = self.discriminator(reverse_gradient(features, ramp * self.settings.reversal))
        return {
            "task": self.task.loss(logits, batch.labels),
            "domain": F.cross_entropy(guesses.float(), self.domains[batch.rows], self.rarity),
            "entropy": ramp * self.settings.entropy * entropy(logits),
        }

    def illustrate(self, batch: Batch) -> list[tuple[str, Tensor]]:
        rows = self.sources.train
        domains = self.domains.cpu().numpy()[rows]
        members = {number: np.random.default_rng(0).permutation(rows[domains == number]) for number in set(domains)}
        return [(f"cluster {k + 1}", self.sources.bank.batch(members[k][: len(batch)]).images) for k in sorted(members)]

    def cluster(self) -> None:
        from sklearn.cluster import KMeans
        from sklearn.decomposition import PCA

        rows, count, device = self.sources.train, self.settings.clusters, self.domains.device
        batches = self.sources.bank.batches(rows, self.network)
        parts = [(self._styles(batch.images), batch.labels) for batch in batches]
        styles, labels = map(torch.cat, zip(*parts, strict=True))
        # Otherwise clusters can follow the classes, and features that hide the cluster would hide the class.
        for label in labels.unique():
            styles[labels == label] -= styles[labels == label].mean(0)
        # Identical images give fewer clusters than were asked for, which does no harm.
        with warnings.catch_warnings(action="ignore"):
            points = PCA(min(COMPONENTS, *styles.shape), random_state=0).fit_transform(styles.cpu().numpy())
            found = KMeans(count, random_state=self.settings.seed).fit_predict(points)
        domains = renumbered(found, self.domains.cpu().numpy()[rows], count)
        self.domains[send(rows, device)] = send(domains, device)
        self.rarity.copy_(1 / torch.from_numpy(np.bincount(domains, minlength=count)).clamp_min(1))

    def _styles(self, images: Tensor) -> Tensor:
        features, after, styles = images, None, []
        for layer in self.layers:
            features, after = self.network.run(features, after, layer), layer
            styles += [part.flatten(1) for part in style_of(features, self.network.backbone.channel_dim)]
        return torch.cat(styles, dim=1)


def renumbered(found: Rows, previous: Rows, count: int) -> Rows:
    """The clusters under the numbers that agree most with the previous ones, which the discriminator has learned."""
    from scipy.optimize import linear_sum_assignment

    overlap = np.bincount(found.astype(np.int64) * count + previous, minlength=count * count).reshape(count, count)
    return linear_sum_assignment(overlap, maximize=True)[1][found]

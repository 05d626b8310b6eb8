"""A frozen backbone behind the feature cache."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial

import numpy as np
import torch
from torch import Tensor

from sdg.core.data.bank import ImageBank, Rows
from sdg.core.data.batching import inference_batch_size
from sdg.core.networks.familiarity import junk_images
from sdg.core.networks.network import Blueprint, Network
from sdg.core.precision import autocast, resolve_precision
from sdg.core.probe.examples import Embedded
from sdg.core.probe.views import PLAIN, VIEWS, draws_of
from sdg.datasets.prepared import content_key
from sdg.jobs.feature_cache import FeatureCache, Keys
from sdg.jobs.job import Workspace
from sdg.models.text import TextTower

CPU_BATCH = 16  # of images, and of texts anywhere. A ViT's weights outweigh the activations of fewer


class Encoder:
    """A network is asked for only when something is not in the cache."""

    def __init__(
        self, workspace: Workspace, blueprint: Blueprint, device: torch.device, network: Callable[[], Network]
    ) -> None:
        self.blueprint, self.device, self.network = blueprint, device, network
        identity = {
            "backbone": blueprint.backbone,
            "weights": str(blueprint.frozen_weights),
            "size": blueprint.dump()["size"],
            "precision": resolve_precision(blueprint.precision, device),
        }
        self._cache = cache(partial(FeatureCache, workspace, identity))

    def images(self, bank: ImageBank, keys: Keys, view: str, rows: Rows) -> Embedded:
        """`keys` has an entry for each row of the bank."""

        @torch.no_grad()
        def compute(positions: Rows) -> Iterator[Tensor]:
            network = self.network()
            step = CPU_BATCH if self.device.type == "cpu" else inference_batch_size(bank.size, self.device, network)
            for part in np.split(rows[positions], range(step, len(positions), step)):
                images = bank.batch(part).images
                if view != PLAIN:
                    images = VIEWS[view](images, draws_of(keys[part]).to(self.device))
                yield network.features(images)

        cached = self._cache(view)
        cached.fill(keys[rows], compute, f"embedding with {self.blueprint.backbone}, {view}")
        return Embedded(rows, lambda wanted: cached.take(keys[wanted]))

    def junk(self) -> Tensor:
        images = junk_images(self.blueprint.size)

        @torch.no_grad()
        def compute(positions: Rows) -> Iterator[Tensor]:
            yield self.network().features(images[positions].to(self.device))

        return self._all("junk", [image.numpy().tobytes() for image in images], compute)

    def texts(self, texts: Sequence[str], tower: Callable[[], TextTower]) -> Tensor:
        @torch.no_grad()
        def compute(positions: Rows) -> Iterator[Tensor]:
            read = tower()
            for start in range(0, len(positions), CPU_BATCH):
                with autocast(self.blueprint.precision, self.device):
                    features = read([texts[position] for position in positions[start : start + CPU_BATCH]])
                yield features

        return self._all("text", [text.encode() for text in texts], compute)

    def _all(self, view: str, contents: list[bytes], compute: Callable[[Rows], Iterator[Tensor]]) -> Tensor:
        keys, cached = np.array(list(map(content_key, contents))), self._cache(view)
        cached.fill(keys, compute, f"embedding with {self.blueprint.backbone}, {view}")
        return cached.take(keys)

"""Engines on noise, set up as `sdg train` sets them up."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from benchmarks.pictures import CLASSES, DOMAINS
from sdg.core.data.bank import ImageBank, ShardedArray
from sdg.core.data.sources import Sources
from sdg.core.engine.learner import Learner
from sdg.core.engine.loop import Engine
from sdg.core.methods import find_method
from sdg.core.networks.backbones import find_backbone

# So long a run that no validation or change of phase falls among the steps that are timed.
ENDLESS = {"steps": 1_000_000, "validations": 1}


def noise(size: int, device: torch.device, domains: int = len(DOMAINS)) -> Sources:
    """In several shards, as prepared data is, with a cached translation into each other domain."""
    rows = np.arange(240)
    images = ShardedArray(
        np.split(np.random.default_rng(0).integers(256, size=(len(rows), size, size, 3), dtype=np.uint8), 4)
    )
    bank = ImageBank(images, ShardedArray([rows % len(CLASSES)]), rows % domains, (size, size), device)
    bank.translations = [images] * (domains - 1)
    bank.keep_on_device_if_it_fits()
    return Sources(DOMAINS[:domains], CLASSES, bank, rows, rows[: 2 * domains])


def engine_of(learner: Callable[[Any, Sources], Learner], settings: Any, sources: Sources) -> Engine:
    return Engine(lambda: learner(settings, sources), settings, sources)


def method_engine(name: str, device: torch.device, backbone: str, size: int, **values: Any) -> Engine:
    method, network = find_method(name), find_backbone(backbone)
    values = {"backbone": backbone, "size": size, "weights": None, **ENDLESS, **values}
    defaults = network.defaults, method.defaults((size, size))
    if method.Settings.parse(values, *defaults).needs_cut:
        values.setdefault("cut", network.cuts[1])
    settings = method.Settings.parse(values, *defaults)
    return engine_of(lambda *arguments: method(*arguments, None), settings, noise(size, device))

"""One StyDeSty iteration. The floor is the network's own passes over the doubled batch: ten of F forward with H
forward and backward, and two through both.
"""

from collections.abc import Iterator

import torch

from benchmarks import floors
from benchmarks.bench import Bench, Work
from benchmarks.engines import method_engine
from benchmarks.table import Row
from sdg.core.engine.device import to_device
from sdg.core.engine.loop import Engine
from sdg.core.networks.network import Network


def rows(bench: Bench) -> Iterator[Row]:
    usual = [("lenet", 32, 128), ("resnet18", 224, bench.pick(2, 16, 64))]
    for backbone, size, batch in bench.pick([("lenet", 20, 2)], usual):
        engine = method_engine("stydesty", bench.device, backbone, size, batch_size=batch)
        cost, floor = bench.in_turns(engine.advance, own_passes(engine))
        work = f"{backbone} cut at {engine.settings.cut}, {size} px, batch {batch}"
        yield Row(work, cost, "its own passes", floor.seconds)


def own_passes(engine: Engine) -> Work:
    settings, network = engine.settings, Network(engine.learner.network.blueprint)
    to_device(network, engine.device)
    images = floors.images(2 * settings.batch_size, settings.size[0], engine.device)

    def passes() -> None:
        for through_both in [True] * 2 + [False] * settings.head_steps:
            with engine.autocast():
                with torch.set_grad_enabled(through_both):
                    features = network.run(images, until=settings.cut)
                outputs = network.head(network.run(features, after=settings.cut))
            outputs.float().mean().backward()
            network.zero_grad()

    return passes

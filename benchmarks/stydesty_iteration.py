"""Time one StyDeSty iteration beside its floor, in the same process, precision and memory layout.

The floor is the network's own passes over 2 × batch images: ten of F forward with H forward and backward, and two
forward and backward through both. It has no stylizer, data, extra losses or optimiser steps.

    python benchmarks/stydesty_iteration.py --size 224 --batch-size 64
"""

import argparse
from collections.abc import Callable

import torch
from timing import median_times

from sdg.core.engine.device import describe_device, select_device
from sdg.core.engine.loop import Engine
from sdg.core.methods.stydesty import StyDeSty
from sdg.core.networks.backbones import find_backbone
from sdg.stages.banks import made_up_sources
from sdg.stages.datasets import Dataset


def floor_of(engine: Engine, method: StyDeSty) -> Callable[[], None]:
    network, cut, batch = method.network, method.settings.cut, engine.batch()
    images, labels = torch.cat([batch.images] * 2), torch.cat([batch.labels] * 2)

    def passes() -> None:
        network.requires_grad_(True)
        for through_both in [True] * 2 + [False] * method.settings.head_steps:
            with engine.autocast():
                with torch.set_grad_enabled(through_both):
                    features = network.run(images, until=cut)
                loss = method.task.loss(network.head(network.run(features, after=cut)), labels)
            loss.backward()
            network.zero_grad()

    return passes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"backbone": "resnet18", "cut": "layer2", "size": "224", "batch-size": "64"}.items():
        parser.add_argument(f"--{name}", default=default)
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--device")
    parser.add_argument("--repeats", type=int, default=3)
    values = vars(parser.parse_args())
    device, repeats = select_device(values.pop("device")), values.pop("repeats")

    size = StyDeSty.Settings.parse(values).size
    settings = StyDeSty.Settings.parse(values, find_backbone(values["backbone"]).defaults, StyDeSty.defaults(size))
    sources = made_up_sources(Dataset("noise", size, {}), ["noise"], size, device)
    sources.bank.keep_on_device_if_it_fits()
    engine = Engine(lambda: StyDeSty(settings, sources, None), settings, sources)
    method = engine.learner
    assert isinstance(method, StyDeSty)

    work = {"floor": floor_of(engine, method), "sdg": lambda: method.step(engine)}
    floor, ours = median_times(work, repeats, device).values()
    print(f"{describe_device(device)}, torch {torch.__version__}, {'bf16' if engine.bf16 else 'fp32'}, {values}")
    print(f"floor {floor:.3f} s, sdg {ours:.3f} s: {ours / floor:.2f} times the floor")


if __name__ == "__main__":
    main()

"""Small, learnable data for the tests."""

import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image

from sdg.core.data.bank import ImageBank, ShardedArray
from sdg.core.data.sources import Sources
from sdg.core.engine.loop import Engine
from sdg.core.methods import find_method
from sdg.core.networks.architectures import build_network
from sdg.core.networks.backbones import find_backbone
from sdg.core.networks.network import Blueprint
from sdg.models.file import save_model

CLASSES = ("bar", "dot", "pole")
STYLES = {"day": (220, 30), "fog": (150, 90), "night": (20, 230)}  # background and foreground
# Settings for a run on `shapes` that takes a fraction of a second.
QUICK = {"backbone": "lenet", "source": "day", "steps": 4, "batch_size": 8, "validations": 2}


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def folder(self):
        assert self.status == 0, self.err
        return Path(self.out.strip())


def draw(shape, style, random, side=24):
    """Shape 0 is wide, 1 is small and 2 is tall. None is changed by a mirror."""
    background, foreground = list(STYLES.values())[style % len(STYLES)]
    pixels = np.full((side, side, 3), float(background))
    half_height, half_width = np.array([(2, 8), (3, 3), (8, 2)][shape % 3]) * side // 24
    y, x = side // 2 + random.integers(-2, 3, 2)
    pixels[y - half_height : y + half_height, x - half_width : x + half_width] = foreground
    return (pixels + random.normal(0, 6, pixels.shape)).clip(0, 255).astype(np.uint8)


def write_images(root, domains=tuple(STYLES), classes=CLASSES, count=8, seed=0):
    for style, domain in enumerate(domains):
        for shape, name in enumerate(classes):
            random = np.random.default_rng([seed, zlib.crc32(f"{domain}/{name}".encode())])
            (root / domain / name).mkdir(parents=True, exist_ok=True)
            for number, pixels in enumerate([draw(shape, style, random) for _ in range(count)]):
                # Without blotches, shapes in one place would differ only by noise, and count as copies.
                blotches = random.normal(0, 10, (6, 6, 1)).repeat(4, 0).repeat(4, 1)
                image = Image.fromarray((pixels + blotches).clip(0, 255).astype(np.uint8))
                image.save(root / domain / name / f"{number}.png")
    return root


def write_marks(folder, mark):
    """Noisy grey images of two classes, which `mark(pixels, class)` tells apart."""
    random = np.random.default_rng(0)
    for number in range(60):
        pixels = random.normal(128, 15, (6, 6, 1)).repeat(4, 0).repeat(4, 1) + np.zeros(3)
        mark(pixels, number % 2)
        (folder / f"kind{number % 2}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(folder / f"kind{number % 2}" / f"{number}.png")
    return folder


def on_one_side(pixels, kind):
    pixels[:, 12 * kind : 12 * kind + 12] += 50


def in_one_colour(pixels, kind):
    pixels[..., kind] += 40


def make_sources(domains=1, count=60, side=24, device="cpu"):
    """Source domains in memory, with every fifth image held out."""
    random, rows = np.random.default_rng(0), np.arange(domains * count)
    labels, numbers = rows % len(CLASSES), rows // count
    pixels = np.stack([draw(label, number, random, side) for label, number in zip(labels, numbers, strict=True)])
    bank = ImageBank(ShardedArray([pixels]), ShardedArray([labels]), numbers, (side, side), torch.device(device))
    bank.translations = [ShardedArray([255 - pixels])] * (domains - 1)
    return Sources(tuple(STYLES)[:domains], CLASSES, bank, rows[rows % 5 > 0], rows[rows % 5 == 0])


def make_engine(method, sources=None, **values):
    """An engine for a method, given by name or as a class, on LeNet unless `backbone` says otherwise."""
    method = find_method(method) if isinstance(method, str) else method
    sources = sources or make_sources(method.fewest_sources)
    size, backbone = sources.bank.size, values.get("backbone", "lenet")
    small = {"backbone": backbone, "weights": None, "size": size, "steps": 4, "batch_size": 12, "precision": "fp32"}
    settings = method.Settings.parse(values, find_backbone(backbone).defaults, method.defaults(size), small)
    return Engine(lambda: method(settings, sources, None), settings, sources)


def untrained(path, classes=CLASSES, backbone="lenet", size=24, temperature=1.0):
    network = build_network(Blueprint.parse({"backbone": backbone, "size": size, "classes": classes}))
    save_model(path, network, {"size": size, "fit": "stretch"}, temperature)
    return path


def run_to_end(engine):
    while not engine.done:
        engine.advance()
    engine.finish()
    return engine


def weights_of(module):
    return {name: tensor.clone() for name, tensor in module.state_dict().items()}


def flip_byte(path, offset=-1):
    content = bytearray(path.read_bytes())
    content[offset] ^= 1
    path.write_bytes(content)

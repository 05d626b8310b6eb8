"""Rendered scenes with known depth: boards that stand on a plane, seen by a pinhole camera."""

import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from sdg.core.data.bank import ImageBank, ShardedArray
from sdg.core.data.sources import Sources

CAMERA_HEIGHT, WALL = 1.6, 40.0  # metres
HAZES = {"day": (200, 210, 230), "dusk": (230, 150, 110)}


def render(random, size=(32, 64), haze=HAZES["day"]):
    """uint8 pixels and float32 metres. Haze thickens with distance, and the horizon moves from scene to scene."""
    height, width = size
    # How far each ray goes down and to the right, per metre ahead.
    down = (np.arange(height)[:, None] + 0.5 - height * random.uniform(0.25, 0.55)) / height * np.ones(width)
    right = (np.arange(width) + 0.5 - width / 2) / height
    depth = np.minimum(CAMERA_HEIGHT / down.clip(1e-6), WALL)
    colours = np.where(depth[..., None] < WALL, random.uniform(40, 110, 3), random.uniform(40, 160, 3))
    for distance in np.exp(random.uniform(np.log(3), np.log(25), 4)):
        centre, half_width, tall = random.uniform(-1, 1) * distance, random.uniform(0.5, 1.5), random.uniform(1.5, 4)
        above_ground = CAMERA_HEIGHT - down * distance
        hit = (abs(right * distance - centre) < half_width) & (above_ground < tall) & (distance < depth)
        depth[hit], colours[hit] = distance, random.uniform(0, 140, 3)
    clear = np.exp(-depth / 20)[..., None]
    pixels = clear * colours + (1 - clear) * np.array(haze) + random.normal(0, 3, colours.shape)
    return pixels.clip(0, 255).astype(np.uint8), depth.astype(np.float32)


def make_depth_sources(count=100, size=(32, 64)):
    """One source domain in memory, with every fifth scene held out."""
    random, rows = np.random.default_rng(0), np.arange(count)
    pixels, depths = map(np.stack, zip(*(render(random, size) for _ in rows), strict=True))
    labels = ShardedArray([depths[:, None].astype(np.float16)])
    bank = ImageBank(ShardedArray([pixels]), labels, rows * 0, size, torch.device("cpu"))
    return Sources(("day",), (), bank, rows[rows % 5 > 0], rows[rows % 5 == 0])


def write_scenes(root, counts, size=(32, 64)):
    """`domain/images` beside `domain/depth`, in metres. A domain's name up to any `-` picks its haze."""
    for number, (domain, count) in enumerate(counts.items()):
        random = np.random.default_rng(number)
        for scene in range(count):
            pixels, depth = render(random, size, HAZES[domain.partition("-")[0]])
            for name, array in ((f"images/{scene}.png", pixels), (f"depth/{scene}.tif", (256 * depth).round() / 256)):
                (root / domain / name).parent.mkdir(parents=True, exist_ok=True)
                Image.fromarray(array).save(root / domain / name)
    return root


if __name__ == "__main__":
    write_scenes(Path(sys.argv[1]), {"day": 500, "day-test": 100, "dusk": 100}, (64, 128))

"""The handwritten digits that ship with scikit-learn (Alpaydin and Kaynak 1998), drawn in four styles.

Each digit appears in one style only, so no target image is a restyled training image.
"""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from sdg.datasets.benchmarks.benchmark import Benchmark, Request
from sdg.datasets.sample import Sample
from sdg.errors import UserError

SIDE = 32
COUNTS = {"chalk": 717, "ink": 360, "neon": 360, "collage": 360}

Field = NDArray[np.float64]


def _draw(style: str, stroke: Field, photo: Field, random: np.random.Generator) -> Field:
    match style:
        case "chalk":
            return stroke.repeat(3, axis=2)
        case "ink":
            paper, ink = random.uniform(0.75, 1, 3), random.uniform(0, 0.4, 3)
            return paper + stroke * (ink - paper) + random.normal(0, 0.03, stroke.shape)
        case "neon":
            night, glow = random.uniform(0, 0.35, 3), random.permutation([1, random.random(), 0.1])
            return night + (4 * stroke * (1 - stroke) + 0.3 * stroke) * (glow - night)
        case _:
            top, left = (random.integers(side - SIDE) for side in photo.shape[:2])
            return np.abs(photo[top : top + SIDE, left : left + SIDE] - stroke)


def _read(request: Request) -> list[Sample]:
    from sklearn.datasets import load_digits, load_sample_image

    if request.path:
        raise UserError("The demo data is built in and takes no --from. Give your own data another name.")
    digits, photo, random = load_digits(), load_sample_image("flower.jpg") / 255, np.random.default_rng(0)
    styles = random.permutation(np.repeat(list(COUNTS), list(COUNTS.values()))).tolist()
    samples = []
    for number, (style, cells, digit) in enumerate(zip(styles, digits.images, digits.target, strict=True)):
        enlarged = Image.fromarray(np.pad(cells / 16, 1).astype(np.float32)).resize((SIDE, SIDE))
        stroke = np.clip(np.asarray(enlarged, np.float64) * 1.6 - 0.25, 0, 1)[:, :, None]
        pixels = (_draw(style, stroke, photo, random).clip(0, 1) * 255).round().astype(np.uint8)
        samples.append(Sample(style, str(digit), f"{number:04}", pixels))
    return samples


DEMO = Benchmark(
    "Handwritten digits in four styles; needs no download", _read, (SIDE, SIDE), COUNTS, defaults={"flip": False}
)

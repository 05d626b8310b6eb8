"""How well copies are found in real images: the sets that are merged, and the share of made copies that is found."""

import argparse
import io
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from sdg.datasets.benchmarks import BENCHMARKS
from sdg.datasets.benchmarks.benchmark import Request
from sdg.datasets.copies import ImageSet, Shard, are_copies, connect, copy_links, signatures
from sdg.datasets.decode import Pixels, decode
from sdg.datasets.fingerprint import by_domain
from sdg.datasets.prepared import content_key
from sdg.datasets.sample import Sample
from sdg.datasets.settings import DataSettings
from sdg.display.sheets import gallery

COPIES = 300  # of each kind, in each domain


def jpeg(image: Image.Image, quality: int) -> Image.Image:
    image.save(file := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(file)


def resized(image: Image.Image, scale: float) -> Image.Image:
    return image.resize((round(scale * image.width), round(scale * image.height)))


EDITS: dict[str, Callable[[Image.Image], Image.Image]] = {
    "Mirrored": lambda image: image.transpose(Image.Transpose.FLIP_LEFT_RIGHT),
    "Turned": lambda image: image.transpose(Image.Transpose.ROTATE_90),
    "JPEG 90": lambda image: jpeg(image, 90),
    "JPEG 50": lambda image: jpeg(image, 50),
    "Doubled": lambda image: resized(image, 2),
    "Halved": lambda image: resized(image, 0.5),
    "Turned, ¾ size, JPEG 75": lambda image: jpeg(resized(image.transpose(Image.Transpose.ROTATE_90), 0.75), 75),
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.copy_accuracy", description=__doc__)
    parser.add_argument("name", choices=BENCHMARKS)
    parser.add_argument("path", type=Path, help="as for prepare-data --from")
    parser.add_argument("sheet", type=Path, help="a PNG file to draw the merged images in")
    options = parser.parse_args()
    benchmark = BENCHMARKS[options.name]
    print(f"| Domain | Images | {' | '.join(EDITS)} |\n|---|{'--:|' * (1 + len(EDITS))}")
    with tempfile.TemporaryDirectory(prefix="sdg-") as scratch:
        domains, parts = by_domain(benchmark.read(Request(options.path, Path(scratch), DataSettings()))), []
        for name, samples in domains.items():
            parts.append(decoded([sample.image for sample in samples], benchmark.size))
            shares = [f"{recall(parts[-1], samples, edit, benchmark.size):.1f}" for edit in EDITS.values()]
            print(f"| `{name}` | {len(samples):,} | {' | '.join(shares)} |")
    merged = merged_images(ImageSet.join(parts), [sample.title for samples in domains.values() for sample in samples])
    options.sheet.write_bytes(gallery("Copies whose pixels differ", merged))
    print(f"\n{len(merged)} images were merged with one whose pixels differ.")


def decoded(files: Sequence[str | Pixels], size: tuple[int, int]) -> ImageSet:
    pixels = np.empty((len(files), *size, 3), np.uint8)
    for row, file in enumerate(files):
        pixels[row] = decode(file, size)
    keys = np.array([content_key(image.data) for image in pixels])
    return ImageSet([Shard.of(pixels)], keys, signatures(pixels), np.zeros_like(keys))


def recall(
    domain: ImageSet, samples: Sequence[Sample], edit: Callable[[Image.Image], Image.Image], size: tuple[int, int]
) -> float:
    """The percentage of edited files that is found when the whole domain is searched."""
    files = [samples[row].image for row in np.random.default_rng(1).permutation(len(samples))[:COPIES]]
    opened = (Image.open(file) if isinstance(file, str) else Image.fromarray(file) for file in files)
    both = ImageSet.join([domain, decoded([np.asarray(edit(image.convert("RGB"))) for image in opened], size)])
    return 100 * are_copies(both, len(samples) + np.arange(len(files)), np.arange(len(samples))).mean()


def merged_images(images: ImageSet, titles: Sequence[str]) -> list[tuple[Pixels, list[str]]]:
    keys = connect(images.keys, copy_links(images))
    pixels = [image for shard in images.shards for image in shard.read()]
    rows = np.flatnonzero(np.isin(keys, keys[keys != images.keys]))
    return [(pixels[row], titles[row].split("/")) for row in rows[keys[rows].argsort(kind="stable")]]


if __name__ == "__main__":
    main()

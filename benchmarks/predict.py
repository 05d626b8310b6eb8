"""Measure `sdg predict`: its peak memory as the files multiply, and its time on large photos beside a plain loop.

The loop is what one would write with Pillow and torchvision, on the same ResNet-18 architecture. Each side is a
process of its own, so start-up counts; the time per photo is the difference from a run on one photo.

    python benchmarks/predict.py --counts 5000 50000 --photos 500
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

MAKE_MODEL = """
import sys
from pathlib import Path
from sdg.core.networks.network import Blueprint, Network
from sdg.stages.models import save_model

path, backbone, size = sys.argv[1:]
network = Network(Blueprint.parse({"backbone": backbone, "size": size, "classes": list("abcdefghij")}))
save_model(Path(path), network, {"size": size, "fit": "stretch"})
"""

PLAIN_LOOP = """
import sys
from pathlib import Path
import torch
from PIL import Image
from torchvision import models, transforms as T

model = models.resnet18(num_classes=10).eval()
prepare = T.Compose([T.Resize((224, 224)), T.ToTensor(), T.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))])
with torch.inference_mode():
    for path in sorted(Path(sys.argv[1]).iterdir()):
        confidence, label = model(prepare(Image.open(path).convert("RGB"))[None]).softmax(1).max(1)
        print(path, label.item(), confidence.item())
"""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def measure(*arguments: object) -> Cost:
    """A child's peak counts its parent's memory, which is why this process never imports torch."""
    started = time.perf_counter()
    child = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"Failed: {child.args}")
    return Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def predict(model: Path, folder: Path) -> Cost:
    return measure("-m", "sdg", "predict", model, folder, "--format", "csv", "--device", "cpu")


def photo(path: Path, width: int, height: int) -> Path:
    """Smooth patches under grain. At 12 megapixels the file is about as large as a phone's."""
    random = np.random.default_rng(0)
    patches = Image.fromarray(random.integers(20, 220, (30, 40, 3), np.uint8)).resize((width, height))
    Image.fromarray(np.asarray(patches) + random.integers(14, size=(height, width, 1), dtype=np.uint8)).save(
        path, quality=90
    )
    return path


def copies(picture: Path, count: int) -> Path:
    folder = picture.with_name(f"{picture.stem}-{count}")
    folder.mkdir()
    for number in range(count):
        (folder / f"{number:06}.jpg").symlink_to(picture)
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--counts", type=int, nargs="*", default=[5_000, 50_000])
    parser.add_argument("--photos", type=int, default=500)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        model = scratch / "model.safetensors"
        print(f"{os.cpu_count()} cores, OMP_NUM_THREADS={os.environ.get('OMP_NUM_THREADS', 'unset')}")

        measure("-c", MAKE_MODEL, model, "lenet", 32)
        small = photo(scratch / "small.jpg", 64, 48)
        for count in options.counts:
            cost = predict(model, copies(small, count))
            print(f"{count:,} small images in one folder: {cost.megabytes:.0f} MB at the peak, {cost.seconds:.1f} s")

        measure("-c", MAKE_MODEL, model, "resnet18", 224)
        large = photo(scratch / "large.jpg", 4000, 3000)
        print(f"{options.photos} JPEGs of 12 megapixels and {large.stat().st_size / 1e6:.1f} MB:")
        folders, results = (copies(large, 1), copies(large, options.photos)), []
        sides = {"plain loop": lambda folder: measure("-c", PLAIN_LOOP, folder), "sdg": lambda f: predict(model, f)}
        for side, run in sides.items():
            one, whole = map(run, folders)
            each = (whole.seconds - one.seconds) / (options.photos - 1)
            results.append((whole.seconds, each))
            print(f"  {side}: {whole.seconds:.1f} s ({whole.cpu_seconds:.1f} s of CPU), {1000 * each:.0f} ms per photo")
        print("  sdg is {:.2f} times as fast in all, and {:.2f} per photo".format(*np.divide(*results)))


if __name__ == "__main__":
    main()

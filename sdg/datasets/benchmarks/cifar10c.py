"""CIFAR-10 (Krizhevsky 2009) to train on, and its corrupted test images (Hendrycks and Dietterich 2019) to score."""

import pickle
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from sdg.datasets.benchmarks.benchmark import Benchmark, Request
from sdg.datasets.benchmarks.native import find_files, parsing
from sdg.datasets.download import download_all
from sdg.datasets.prepared import Split
from sdg.datasets.sample import Sample
from sdg.errors import UserError

CLASSES = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
CATEGORIES = {
    "noise": ("gaussian_noise", "shot_noise", "impulse_noise"),
    "blur": ("defocus_blur", "glass_blur", "motion_blur", "zoom_blur"),
    "weather": ("snow", "frost", "fog", "brightness"),
    "digital": ("contrast", "elastic_transform", "pixelate", "jpeg_compression"),
}
SEVERITIES, TEST_IMAGES = 5, 10_000
BATCHES = {**{f"data_batch_{number}": Split.TRAIN for number in range(1, 6)}, "test_batch": Split.TEST}
LABELS = "labels.npy"
DOWNLOADS = {
    "https://www.cs.toronto.edu/~kriz/cifar-10-python.tar.gz": "c58f30108f718f92721af3b95e74349a",
    "https://zenodo.org/records/2535967/files/CIFAR-10-C.tar": "56bf5dcef84df0e2308c6dcbcbbd8499",
}


class _ArrayUnpickler(pickle.Unpickler):
    """CIFAR-10's batches are pickles. This one builds arrays, and can run nothing else."""

    def find_class(self, module: str, name: str) -> Any:
        allowed = {"_reconstruct": np.empty(0).__reduce__()[0], "ndarray": np.ndarray, "dtype": np.dtype}
        if module.partition(".")[0] != "numpy" or name not in allowed:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}")
        return allowed[name]


def _read(request: Request) -> list[Sample]:
    path = request.path or download_all("cifar10c", DOWNLOADS)
    corruptions = [f"{name}.npy" for names in CATEGORIES.values() for name in names]
    found = find_files(path, request.scratch, {*BATCHES, LABELS, *corruptions})
    missing = [name for name in BATCHES if name not in found]
    if not found or 0 < len(missing) < len(BATCHES):
        raise UserError(f"{path} has no {missing[0]}. It should hold cifar-10-batches-py and CIFAR-10-C.")
    if LABELS not in found and any(name in found for name in corruptions):
        raise UserError(f"{path} has no {LABELS}, which comes with CIFAR-10-C.")
    return [*_clean(found), *_corrupted(found)]


def _clean(found: Mapping[str, Path]) -> Iterator[Sample]:
    for name in filter(found.__contains__, BATCHES):
        with parsing(found[name], "CIFAR-10"), found[name].open("rb") as file:
            batch = _ArrayUnpickler(file, encoding="latin1").load()
            images = batch["data"].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
            for number, (image, label) in enumerate(zip(images, batch["labels"], strict=True)):
                yield Sample("clean", CLASSES[label], f"{name}-{number:05}", image, BATCHES[name])


def _corrupted(found: Mapping[str, Path]) -> Iterator[Sample]:
    if LABELS not in found:
        return
    with parsing(found[LABELS], "CIFAR-10-C"):
        labels = [[CLASSES[label] for label in level] for level in np.load(found[LABELS]).reshape(SEVERITIES, -1)]
    for category, names in CATEGORIES.items():
        for name in names:
            if not (path := found.get(f"{name}.npy")):
                continue
            with parsing(path, "CIFAR-10-C"):
                # The severities follow one another, each with the whole test set.
                levels = np.asarray(np.load(path, mmap_mode="r")).reshape(SEVERITIES, -1, 32, 32, 3)
                for level, images in enumerate(levels):
                    domain = f"{category}-{level + 1}"
                    for number, (image, label) in enumerate(zip(images, labels[level], strict=True)):
                        yield Sample(domain, label, f"{name}-{number:05}", image, Split.TEST)


CIFAR10C = Benchmark(
    "CIFAR-10, scored under noise, blur, weather and digital corruptions at five severities",
    _read,
    size=(32, 32),
    counts={
        "clean": TEST_IMAGES,
        **{
            f"{category}-{level + 1}": TEST_IMAGES * len(names)
            for category, names in CATEGORIES.items()
            for level in range(SEVERITIES)
        },
    },
    defaults={"shift": 0.125},
)

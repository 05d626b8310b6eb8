"""`sdg prepare-data` as a process, on all cores, with its start-up, hashing and writing. Beside it, one pass of
torchvision's ImageFolder with Resize and ToTensor on one thread, without its imports.
"""

from collections.abc import Iterator
from pathlib import Path

from torchvision import datasets, transforms

from benchmarks import processes
from benchmarks.bench import Bench
from benchmarks.pictures import write_dataset
from benchmarks.table import Row


def rows(bench: Bench) -> Iterator[Row]:
    for count, side, size in bench.pick([(30, 30, 20)], [(9000, 250, 208), (1500, 640, 160)]):
        folder = write_dataset(bench.scratch / f"{side}px", count, side)
        floor = bench.once(lambda folder=folder, size=size: image_folder_pass(folder, size))
        cost = processes.sdg("prepare-data", "made", "--from", folder, "--size", size, "--root", bench.scratch / "runs")
        yield Row(f"{count:,} images from {side} to {size} px", cost, "one ImageFolder pass", floor.seconds)


def image_folder_pass(folder: Path, size: int) -> None:
    transform = transforms.Compose([transforms.Resize((size, size)), transforms.ToTensor()])
    for domain in folder.iterdir():
        images = datasets.ImageFolder(domain, transform)
        for number in range(len(images)):
            images[number]

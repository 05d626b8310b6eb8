"""Looking for copies, beside the rest of `prepare-data` without its start-up. Both are in CPU time. In the video,
every frame nearly equals the last, so every image is compared in full.
"""

import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.bench import Bench, Cost
from benchmarks.pictures import write_dataset, write_video
from benchmarks.table import Row
from sdg.datasets.copies import connect, copy_links, signatures
from sdg.datasets.overlap import stored_images
from sdg.datasets.prepared import Dataset
from sdg.jobs.job import Workspace
from sdg.stages.prepare_data.command import prepare_data


def rows(bench: Bench) -> Iterator[Row]:
    for count, side, size in bench.pick([(30, 30, 20)], [(3000, 250, 224), (10_000, 40, 32), (100_000, 40, 32)]):
        folder = write_dataset(bench.scratch / str(count), count, side)
        yield row(f"{count:,} images from {side} to {size} px", folder, size)
    count, side, size = bench.pick((10, 30, 20), (1000, 250, 224))
    yield row(f"{count:,} frames from {side} to {size} px", write_video(bench.scratch / "video", count, side), size)


def row(work: str, folder: Path, size: int) -> Row:
    started = time.process_time()
    dataset = Dataset.of(prepare_data(Workspace(folder.parent / "runs"), "made", folder, {"size": size}))
    whole, looking = time.process_time() - started, seconds_looking(dataset)
    return Row(work, Cost(looking), "the rest", whole - looking)


def seconds_looking(dataset: Dataset) -> float:
    """The same calls as `prepare-data` makes: within each domain, and then across them."""
    parts = [stored_images(dataset, [name]) for name in dataset.domains]
    images = stored_images(dataset, list(dataset.domains))
    for shard in images.shards:
        shard.read()  # checks its SHA-256, which is no part of looking
    started = time.process_time()
    images = replace(images, signatures=np.concatenate([signatures(shard.read()) for shard in images.shards]))
    domains = np.repeat(np.arange(len(parts)), [len(part.keys) for part in parts])
    connect(images.keys, np.concatenate([*map(copy_links, parts), copy_links(images, domains)]))
    return time.process_time() - started

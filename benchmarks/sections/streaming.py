"""Ten times the images should take no more memory. Training is 50 steps of LeNet, and then a probe on it."""

from collections.abc import Iterator

from benchmarks import processes
from benchmarks.bench import Bench, Cost
from benchmarks.pictures import DOMAINS, write_dataset
from benchmarks.table import Row


def rows(bench: Bench) -> Iterator[Row]:
    count = bench.pick(15, 10_000)
    few, many = _costs(bench, count), _costs(bench, 10 * count)
    for name in few:
        yield Row(f"`sdg {name}`, {count:,} images", few[name])
        yield Row(f"`sdg {name}`, {10 * count:,} images", many[name], "a tenth of them", few[name].seconds)


def _costs(bench: Bench, count: int) -> dict[str, Cost]:
    folder, root = write_dataset(bench.scratch / f"images{count}", count, 48), bench.scratch / f"runs{count}"
    size, device = bench.pick(20, 36), ("--device", bench.device, "--root", root)
    training = processes.options(backbone="lenet", steps=bench.pick(1, 50), validations=1)
    costs = {
        "prepare-data": processes.sdg("prepare-data", "made", "--from", folder, "--size", size, "--root", root),
        "train": processes.sdg("train", "--source", ",".join(DOMAINS), *training, *device),
    }
    run = next(root.glob("train/**/manifest.yaml")).parent
    probe = processes.options(method="probe", backbone="lenet", weights=run, views="all")
    costs["train --method probe"] = processes.sdg("train", *probe, *device)
    return costs | {"predict": processes.sdg("predict", run, folder, "--format", "csv", *device)}

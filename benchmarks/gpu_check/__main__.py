"""Check sdg on this machine's GPU, and write the findings to one file. Needs no network and no data."""

import argparse
import os
import platform
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.metadata import version
from pathlib import Path

import torch

from benchmarks.gpu_check import steps
from benchmarks.gpu_check.record import Failed, Record, python
from benchmarks.gpu_check.stages import METHODS, Stages, compare_losses, compare_scores
from sdg.core.engine.device import describe_device, select_device
from sdg.errors import UserError


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.gpu_check", description=__doc__)
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda", help="cpu rehearses it at toy size")
    parser.add_argument("--output", type=Path, default=Path("gpu-check.md"), help="the default is gpu-check.md")
    options = parser.parse_args(arguments)
    if options.device == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""  # so that the GPU tests skip

    try:
        record = Record(options.output, _versions(options.device))
    except UserError as error:
        parser.error(str(error))
    record.check("device", _try_device, options.device)
    if not record.failures:
        with tempfile.TemporaryDirectory(prefix="sdg-gpu-check-") as scratch:
            _check_work(record, Path(scratch), options.device)
        for job, _ in steps.jobs():  # one at a time, with the card to itself
            record.check(f"step time: {job}", python, "-m", steps.__name__, job, options.device)
    status = record.finish()
    print(options.output)
    return status


def _versions(device: str) -> str:
    packages = ", ".join(f"{name} {version(name)}" for name in ("sdg-toolkit", "torch", "timm", "numpy"))
    rehearsal = "A rehearsal on the CPU, at toy size: it says nothing about a GPU.\n\n" if device == "cpu" else ""
    machine = f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}"
    return f"{rehearsal}{machine}; {packages}; torch was built for CUDA {torch.version.cuda}."


def _try_device(name: str) -> str:
    try:
        device = select_device(name)
        torch.ones(2, device=device).sum().item()
    except (UserError, RuntimeError) as error:
        raise Failed(f'No usable GPU. {error}\nTo rehearse the check without one, give ARGS="--device cpu".') from None
    if device.type == "cpu":
        return describe_device(device)
    card = torch.cuda.get_device_properties(device)
    return (
        f"{card.name}, {card.total_memory / 2**30:.1f} GiB, compute capability {card.major}.{card.minor}, "
        f"cuDNN {torch.backends.cudnn.version()}; {torch.cuda.device_count()} visible"
    )


def _check_tests(workers: int, record: Record) -> None:
    record.check("GPU tests", python, "-m", "pytest", "--quiet", "--tb=short", "--numprocesses", workers, "-m", "gpu")


def _check_work(record: Record, scratch: Path, device: str) -> None:
    graphed = Stages("with graphs", scratch / "graphed", device, graphs=True)
    plain = Stages("without graphs", scratch / "plain", device, graphs=False)
    resumed = Stages("paused", scratch / "resumed", device, graphs=True)
    # Side by side, since they are small, and most of their time is the start-up of each command.
    threads, test_workers = (3, 3) if device == "cuda" else (1, 0)
    parts = (partial(_check_tests, test_workers), graphed.check_all, plain.check_all, resumed.check_resume)
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(lambda part: part(record), parts))
    graphed.check_shipping(record)

    record.check("same losses: cyclegan", compare_losses, graphed, plain, "translator", "cyclegan")
    for method in METHODS:
        record.check(f"same losses: {method}", compare_losses, graphed, plain, "train", method)
        record.check(f"same scores: {method}", compare_scores, graphed, plain, method)
    record.check("same losses after a pause", compare_losses, graphed, resumed, "train", "stydesty")


if __name__ == "__main__":
    sys.exit(main())

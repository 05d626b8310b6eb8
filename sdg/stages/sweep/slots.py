"""Where a sweep's jobs run side by side."""

import os
from typing import NamedTuple

import torch

from sdg.core.engine.device import select_device
from sdg.errors import UserError

MOST_JOBS = 256


class Slot(NamedTuple):
    device: str
    threads: int


def slots_for(device: str | None, jobs: int) -> list[Slot]:
    """`jobs` on each visible GPU, on the one that is named, or on the CPU. Every GPU gets one before any gets two."""
    if not 1 <= jobs <= MOST_JOBS:
        raise UserError(f"--jobs takes a number from 1 to {MOST_JOBS}, not {jobs}.")
    # Selecting a GPU here would take memory on it from the workers.
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count() if torch.cuda.is_available() else 0)]
    if gpus and device in (None, "auto", "cuda"):
        devices = gpus
    else:
        devices = [device] if device and device in gpus else [str(select_device(device))]
    threads = max(1, torch.get_num_threads() // (jobs * len(devices)))
    return [Slot(name, threads) for name in devices * jobs]


def parallelism(slots: list[Slot]) -> int:
    """How many jobs can run at the speed of one alone. Those on one GPU share its speed."""
    return min(len(slots), os.cpu_count() or 1) if slots[0].device == "cpu" else len(set(slots))

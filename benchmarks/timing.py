import statistics
import time
from collections.abc import Callable, Mapping

import torch

from sdg.core.engine.device import synchronize


def median_times(work: Mapping[str, Callable[[], object]], repeats: int, device: torch.device) -> dict[str, float]:
    """The pieces take turns, so that a slow spell of the machine hits them all. The first round only warms up."""
    times: dict[str, list[float]] = {name: [] for name in work}
    for _ in range(1 + repeats):
        for name, run in work.items():
            started = time.perf_counter()
            run()
            synchronize(device)
            times[name].append(time.perf_counter() - started)
    return {name: statistics.median(rounds[1:]) for name, rounds in times.items()}

"""CUDA graphs, by torch's pattern for capturing a whole network: warm up on a side stream, capture, replay."""

import gc
import os
import warnings
from collections.abc import Callable
from typing import Protocol

import torch

from sdg.errors import SdgError

Work = Callable[[], None]


class Graphs(Protocol):
    def warm_up(self, step: Work, watch: bool) -> bool:
        """Take a real step. With `watch`, say whether it made the host wait for the device."""

    def capture(self, step: Work) -> Work:
        """Record a step without taking it, and give what replays it. RuntimeError if that cannot be done."""

    def release(self) -> None:
        """No earlier capture will be replayed again."""


def graphs_for(device: torch.device) -> Graphs | None:
    return CudaGraphs(device) if device.type == "cuda" and os.environ.get("SDG_GRAPHS") != "0" else None


class CudaGraphs:
    def __init__(self, device: torch.device) -> None:
        self.device, self.stream = device, torch.cuda.Stream(device)
        self._graphs: list[torch.cuda.CUDAGraph] = []

    def warm_up(self, step: Work, watch: bool) -> bool:
        main = torch.cuda.current_stream(self.device)
        self.stream.wait_stream(main)
        try:
            with torch.cuda.stream(self.stream):
                if watch:
                    return _waits(step)
                step()
                return False
        finally:
            main.wait_stream(self.stream)

    def capture(self, step: Work) -> Work:
        gc.collect()  # an old graph that is collected during a capture would spoil it
        graph = torch.cuda.CUDAGraph()
        # Graphs can share memory, because each one's results are copied out before the next is replayed.
        pool = self._graphs[0].pool() if self._graphs else None
        try:
            # The outer context restores the stream, which torch leaves switched when a capture cannot be ended.
            with (
                torch.cuda.stream(torch.cuda.current_stream(self.device)),
                torch.cuda.graph(graph, pool=pool, stream=self.stream, capture_error_mode="thread_local"),
            ):
                step()
        except RuntimeError as error:
            self._check_recovery(error)
            raise
        self._graphs.append(graph)
        return graph.replay

    def release(self) -> None:
        if self._graphs:
            torch.cuda.synchronize(self.device)
            self._graphs.clear()

    def _check_recovery(self, error: RuntimeError) -> None:
        """A capture that CUDA itself aborts can leave torch's generator and allocator still capturing."""
        try:
            with torch.random.fork_rng([self.device]):
                torch.rand(1, device=self.device).item()
            torch.cuda.empty_cache()
        except RuntimeError:
            raise SdgError(
                f"Capturing a CUDA graph failed, and torch cannot go on after it. Run the same command with "
                f"SDG_GRAPHS=0 in the environment. ({error.__context__ or error})"
            ) from None


def _waits(step: Work) -> bool:
    """Whether the step waits for the device. It is checked first, as torch may not recover from that in a capture."""
    mode = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(record=True, action="always") as caught:
        torch.cuda.set_sync_debug_mode("warn")
        try:
            step()
        finally:
            torch.cuda.set_sync_debug_mode(mode)
    return any("called a synchronizing" in str(warning.message) for warning in caught)

"""Running an exported graph in onnxruntime, on the CPU."""

import statistics
import time
from typing import Any

import numpy as np
import onnxruntime
import torch
from numpy.typing import NDArray

from sdg.core.data.bank import to_float
from sdg.datasets.decode import Pixels
from sdg.models.predictor import Model

FEWEST_TIMINGS, SECONDS_OF_TIMING = 5, 0.2


def inputs_for(pixels: Pixels, model: Model, portable: bool) -> dict[str, NDArray[Any]]:
    """Images (B, H, W, 3) as the graph takes them. For the portable form they are one, at the prepared size."""
    if portable:
        return {"images": to_float(torch.from_numpy(pixels), model.size).contiguous().numpy()}
    if value_range := model.decoding.range:
        return {"pixels": np.interp(pixels, (0, 255), value_range).astype(np.float32)}
    return {"pixels": np.ascontiguousarray(pixels)}


class Session:
    def __init__(self, content: bytes, model: Model, portable: bool) -> None:
        self.model, self.portable, self.threads = model, portable, torch.get_num_threads()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self.threads
        self._session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])

    def run(self, pixels: Pixels) -> list[NDArray[Any]]:
        """Every output. The last is the probabilities or the depth."""
        return self._session.run(None, inputs_for(pixels, self.model, self.portable))

    def one_by_one(self, pixels: Pixels) -> NDArray[np.float32]:
        return np.concatenate([self.run(image[None])[-1] for image in pixels])

    def latency(self, size: tuple[int, int]) -> float:
        """The median seconds for one image, after a first run that is not counted."""
        pixels = np.random.default_rng(0).integers(256, size=(1, *size, 3), dtype=np.uint8)
        inputs = inputs_for(pixels, self.model, self.portable)
        self._session.run(None, inputs)
        seconds: list[float] = []
        while len(seconds) < FEWEST_TIMINGS or sum(seconds) < SECONDS_OF_TIMING:
            started = time.perf_counter()
            self._session.run(None, inputs)
            seconds.append(time.perf_counter() - started)
        return statistics.median(seconds)

"""Whether an exported graph answers as `predict` does."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from sdg.core.data.bank import to_float, to_pixels
from sdg.datasets.decode import Pixels
from sdg.errors import SdgError
from sdg.models.file import inferring
from sdg.models.predictor import Model
from sdg.stages.export.runtime import Session, inputs_for

# Of a probability, or relative to a depth. After resizing, a few pixels are one level away from Pillow's.
TOLERANCE, TOLERANCE_AFTER_RESIZING = 1e-3, 2e-2


def check(session: Session, real: Pixels | None) -> float:
    """The largest difference, on made-up images and on the first few `real` ones."""
    largest = 0.0
    for pixels in _batches(session, real):
        height, width = size = pixels.shape[1:3]
        difference = _difference(session, pixels)
        if not difference <= (TOLERANCE if size == session.model.decoding.size else TOLERANCE_AFTER_RESIZING):
            raise SdgError(
                f"onnxruntime differs from PyTorch by {difference:.1e} on {width}×{height} images, so nothing "
                "was written. Upgrade onnxruntime and onnxscript, or ship model.safetensors."
            )
        largest = max(largest, difference)
    return largest


def _batches(session: Session, real: Pixels | None) -> Iterator[Pixels]:
    """Where the graph allows it, of other counts and sizes than the one that was traced."""
    height, width = size = session.model.decoding.size
    patches = torch.randint(256, (3, 9, 9, 3), generator=torch.Generator().manual_seed(0), dtype=torch.uint8)
    unresized = to_pixels(to_float(patches, size))
    for pixels in [unresized] if real is None else [unresized, real[:4]]:
        yield from pixels[:, None] if session.portable else [pixels]
    if not session.portable:
        yield to_pixels(to_float(patches[:1], (2 * height + 5, width + 9)))
        yield to_pixels(to_float(patches[1:], (height - 3, 2 * width)))


def _difference(session: Session, pixels: Pixels) -> float:
    model = session.model
    *answers, values = session.run(pixels)
    # With a range, `predict` gets the values that the graph does, and so rounds after resizing as it does.
    given = pixels if session.portable else inputs_for(pixels, model, False)["pixels"]
    predictions = model.predict(given, top_k=max(1, len(model.classes)))
    if model.task == "depth":
        return float(np.abs(values / np.array([one.depth for one in predictions]) - 1).mean())
    if answers and list(answers[0]) != [model.classes[number] for number in values.argmax(1)]:
        return 1.0
    expected = np.array([[one.top[name] for name in model.classes] for one in predictions])
    return float((np.abs(values - expected) / _shares(model, given)).max())


@inferring()
def _shares(model: Model, images: NDArray[Any]) -> NDArray[np.float32] | float:
    """The part of each probability that follows the logits. Made-up images keep little, which would hide errors."""
    if not (familiarity := model.network.familiarity):
        return 1.0
    pixels = torch.tensor(np.array([pixels for _, pixels in model.decoded(images)]))
    return familiarity.share(model.network.features(to_float(pixels, model.size))).numpy()

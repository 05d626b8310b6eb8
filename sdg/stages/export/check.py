"""Whether an exported graph answers as `predict` does."""

from collections.abc import Iterator

import numpy as np
import torch

from sdg.core.data.bank import to_float, to_pixels
from sdg.core.networks.familiarity import LEAST
from sdg.datasets.decode import Pixels
from sdg.errors import SdgError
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
    for images in [patches] if real is None else [patches, torch.from_numpy(real[:3])]:
        if session.portable:
            yield from to_pixels(to_float(images, size))[:, None]
            continue
        for count, other in ((3, size), (1, (2 * height + 5, width + 9)), (2, (height - 3, 2 * width))):
            yield to_pixels(to_float(images[-count:], other))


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
    # Most of an unfamiliar image's probability is shared out equally, which shrinks errors. So each is taken as a
    # part of what is not shared.
    unshared = (1 - len(model.classes) * expected.min(1, keepdims=True)).clip(LEAST)
    return float((np.abs(values - expected) / unshared).max())

"""Making confidence mean the chance of being right, and measuring how far it is from that."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

PRIOR_SPREAD = 0.5  # of the temperature's logarithm, around a temperature of 1
BINS = 15


def fit_temperature(logits: Tensor, labels: Tensor) -> float:
    """What to divide logits by (Guo et al. 2017), between 1/8 and 16.

    Plain likelihood drives it to zero when every image is right. So the labels are smoothed by about one mistake
    in all, as in Platt scaling, and a prior holds it near 1 until there are enough images to say otherwise.
    """
    exponents = torch.arange(-48, 65, dtype=torch.float64) / 16  # of 2: from −3 to 4, in sixteenths
    smoothing = 1 / (len(labels) + 2)
    losses = [
        F.cross_entropy(logits.cpu().double() / 2**exponent, labels.cpu(), reduction="sum", label_smoothing=smoothing)
        for exponent in exponents
    ]
    prior = (exponents * np.log(2) / PRIOR_SPREAD) ** 2 / 2
    return 2 ** exponents[(torch.stack(losses) + prior).argmin()].item()


def calibration_error(confidences: NDArray[np.float64], hits: NDArray[np.bool_]) -> float:
    """The gap between confidence and accuracy within equal bins of confidence, averaged over images, in percent."""
    bins = np.ceil(confidences * BINS).astype(np.int64)
    return 100 * float(np.abs(np.bincount(bins, hits - confidences)).sum()) / len(hits)
